import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.StreamTableCommit;
import org.apache.paimon.table.sink.StreamTableWrite;

/** Appends -1, -2 and so on to a table of one BIGINT, a row in each checkpoint, in the background and with no lock. */
final class Racer {
    private static FutureTask<Long> running;
    private static volatile boolean isStopping;

    /** `stop` gives the count of the commits that Java has acknowledged. */
    static Object serve(FileStoreTable table, JsonNode request) throws Exception {
        if (request.get("step").asText().equals("stop")) {
            isStopping = true;
            return running.get();
        }
        isStopping = false;
        var io = new SlowRename(request.get("stall").asLong());
        var target = io.stall > 0 ? FileStoreTableFactory.create(io, table.location()) : table;
        CountDownLatch ready = io.stall > 0 ? io.checked : new CountDownLatch(1);
        running = new FutureTask<>(() -> append(target, request.get("interval").asLong(), ready));
        new Thread(running).start();
        ready.await();
        return null;
    }

    private static long append(FileStoreTable table, long interval, CountDownLatch ready) throws Exception {
        var builder = table.newStreamWriteBuilder();
        try (StreamTableWrite write = builder.newWrite();
                StreamTableCommit commit = builder.newCommit()) {
            for (long count = 1; ; count++) {
                long next = System.currentTimeMillis() + interval;
                write.write(GenericRow.of(-count));
                commit.commit(count, write.prepareCommit(false, count));
                if (!(table.fileIO() instanceof SlowRename)) {
                    ready.countDown();
                }
                Thread.sleep(Math.max(0, next - System.currentTimeMillis()));
                if (isStopping) {
                    return count;
                }
            }
        } finally {
            ready.countDown();
        }
    }

    /** Stalls once between the two steps of a rename: until a rival has taken the name, and then for `stall` ms. */
    private static final class SlowRename extends LocalFileIO {
        final long stall;
        final transient CountDownLatch checked = new CountDownLatch(1);
        private int snapshots;

        SlowRename(long stall) {
            this.stall = stall;
        }

        @Override
        public boolean rename(Path source, Path target) throws IOException {
            // The first commit goes through, and shows that another engine writes here.
            if (!target.getName().startsWith("snapshot-") || ++snapshots != 2 || exists(target)) {
                return super.rename(source, target);
            }
            checked.countDown();
            while (!exists(target) && !isStopping) {
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(stall));
            Files.move(toFile(source).toPath(), toFile(target).toPath(), StandardCopyOption.ATOMIC_MOVE);
            return true;
        }
    }
}

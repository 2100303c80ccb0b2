import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.Snapshot;
import org.apache.paimon.crosspartition.GlobalIndexAssigner;
import org.apache.paimon.crosspartition.IndexBootstrap;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.index.BucketAssigner;
import org.apache.paimon.index.HashBucketAssigner;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.BucketMode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.RowKeyExtractor;
import org.apache.paimon.table.sink.StreamTableCommit;
import org.apache.paimon.table.sink.TableWriteImpl;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.table.source.ScanMode;
import org.apache.paimon.types.RowKind;

/** Java's stream writer, held open between requests and driven as Flink's sink drives it. */
final class StreamJob {
    private static final Map<String, StreamJob> RUNNING = new HashMap<>();

    private final FileStoreTable table;
    private final IOManager scratch = IOManager.create(System.getProperty("java.io.tmpdir"));
    private final TableWriteImpl<?> write;
    private final StreamTableCommit commit;
    private final List<HashBucketAssigner> assigners = new ArrayList<>();
    private GlobalIndexAssigner places;
    /** The last snapshot whose new files a dedicated compactor has been told of. */
    private long followed;

    static void serve(FileStoreTable table, JsonNode request) throws Exception {
        String user = request.get("user").asText();
        switch (request.get("step").asText()) {
            case "start" -> RUNNING.put(user, new StreamJob(table, user, request));
            case "write" -> RUNNING.get(user).write(request.get("rows"));
            case "follow" -> RUNNING.get(user).follow();
            case "checkpoint" -> RUNNING.get(user).checkpoint(request.get("identifier").asLong());
            case "stop" -> RUNNING.remove(user).stop();
            default -> throw new IllegalArgumentException("unknown step in " + request);
        }
    }

    private StreamJob(FileStoreTable stored, String user, JsonNode request) throws Exception {
        Map<String, String> hints = new HashMap<>();
        request.get("hints").fields().forEachRemaining(it -> hints.put(it.getKey(), it.getValue().asText()));
        table = stored.copy(hints);
        write = table.newWrite(user);
        write.withIOManager(scratch);
        commit = table.newStreamWriteBuilder().withCommitUser(user).newCommit();
        followed = table.latestSnapshot().map(Snapshot::id).orElse(0L);
        var options = table.coreOptions();
        int count = table.bucketMode() == BucketMode.HASH_DYNAMIC ? request.get("assigners").asInt() : 0;
        for (int id = 0; id < count; id++) {
            assigners.add(
                    new HashBucketAssigner(
                            table.snapshotManager(),
                            user,
                            table.store().newIndexFileHandler(),
                            count,
                            count,
                            id,
                            options.dynamicBucketTargetRowNum(),
                            options.dynamicBucketMaxBuckets()));
        }
        if (table.bucketMode() == BucketMode.KEY_DYNAMIC) {
            places = new GlobalIndexAssigner(table);
            places.open(0, null, scratch, 1, 0, this::writeTo);
            try (var known = new RecordReaderIterator<>(new IndexBootstrap(table).bootstrap(1, 0))) {
                while (known.hasNext()) {
                    places.bootstrapKey(known.next());
                }
            }
            places.endBoostrap(false);
        }
    }

    private void writeTo(InternalRow row, int bucket) {
        try {
            write.write(row, bucket);
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    private void write(JsonNode rows) throws Exception {
        RowKeyExtractor keys = table.createRowKeyExtractor();
        for (JsonNode each : rows) {
            GenericRow row = Values.rowFromJson(table.rowType(), each);
            row.setRowKind(RowKind.fromShortString(each.path("_kind").asText("+I")));
            if (places != null) {
                places.processInput(row);
            } else if (assigners.isEmpty()) {
                write.write(row);
            } else {
                keys.setRecord(row);
                int hash = keys.trimmedPrimaryKey().hashCode(), count = assigners.size();
                int id = BucketAssigner.computeAssigner(keys.partition().hashCode(), hash, count, count);
                write.write(row, assigners.get(id).assign(keys.partition(), hash));
            }
        }
    }

    /** As a dedicated compactor: takes up the files that others have appended, and compacts their buckets. */
    private void follow() throws Exception {
        for (long newest = table.snapshotManager().latestSnapshotId(); followed < newest; ) {
            if (table.snapshot(++followed).commitKind() != Snapshot.CommitKind.APPEND) {
                continue;
            }
            var delta = table.newSnapshotReader().withSnapshot(followed).withMode(ScanMode.DELTA);
            for (DataSplit split : delta.read().dataSplits()) {
                write.notifyNewFiles(followed, split.partition(), split.bucket(), split.dataFiles());
            }
        }
        for (var bucket : table.newSnapshotReader().bucketEntries()) {
            write.compact(bucket.partition(), bucket.bucket(), true);
        }
    }

    /** Like Flink's `CommitterOperator`, it commits nothing once every bucket's writer is closed. */
    private void checkpoint(long identifier) throws Exception {
        assigners.forEach(assigner -> assigner.prepareCommit(identifier));
        List<CommitMessage> messages = write.prepareCommit(true, identifier);
        if (!messages.isEmpty()) {
            commit.commit(identifier, messages);
        }
    }

    private void stop() throws Exception {
        try (scratch; write; commit) {
            if (places != null) {
                places.close();
            }
        }
    }
}

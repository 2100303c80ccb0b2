import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.PostponeUtils;

/** What a batch INSERT of Flink's does on a table with postponed buckets. */
record PostponedWrites(FileStoreTable table) {
    /** Writes straight to a real bucket. Each partition must have one bucket, or none yet. */
    void write(JsonNode rows) throws Exception {
        if (PostponeUtils.getKnownNumBuckets(table).values().stream().anyMatch(count -> count != 1)) {
            throw new IllegalStateException("a partition has several buckets");
        }
        var builder = table.newPostponeFixedBucketWriteBuilder();
        try (var write = builder.newWrite();
                var commit = builder.newCommit()) {
            for (JsonNode row : rows) {
                write.writeAndReturn(Values.rowFromJson(table.rowType(), row), 0, 1);
            }
            commit.commit(write.prepareCommit());
        }
    }
}

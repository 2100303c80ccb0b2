import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;
import org.apache.paimon.operation.LocalOrphanFilesClean;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.TableCommitImpl;

/** Tags, branches and rollbacks. */
record History(FileStoreTable table) {
    Object serve(JsonNode words) throws Exception {
        String name = words.path(1).asText();
        switch (words.get(0).asText()) {
            case "tags" -> {
                Map<String, Long> tags = new TreeMap<>();
                table.tagManager().tagObjects().forEach(t -> tags.put(t.getRight(), t.getLeft().id()));
                return tags;
            }
            case "branches" -> {
                return table.branchManager().branches();
            }
            case "remove-orphans" -> {
                return new LocalOrphanFilesClean(table).clean().getDeletedFileCount();
            }
            case "tag-for" ->
                    table.createTag(
                            name,
                            table.snapshotManager().latestSnapshotId(),
                            Duration.ofMillis(words.get(2).asLong()));
            case "delete-tag" -> table.deleteTag(name);
            case "rollback" -> table.rollbackTo(name);
            case "rollback-as-latest" -> {
                try (TableCommitImpl commit = table.newCommit("rollback")) {
                    return commit.rollbackToAsLatest(table.tagManager().getOrThrow(name));
                }
            }
            default -> throw new IllegalArgumentException("unknown request " + words);
        }
        return null;
    }
}

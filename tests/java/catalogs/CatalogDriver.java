import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.conf.Configuration;
import org.apache.paimon.catalog.*;
import org.apache.paimon.hive.HiveCatalog;
import org.apache.paimon.options.Options;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** A Driver whose requests name their catalog, and which also runs the catalogs' servers. */
public final class CatalogDriver {
    private final Map<JsonNode, Catalog> catalogs = new HashMap<>();
    private RestServer rest;
    private Metastore hive;
    private CompletableFuture<Void> release;
    private FutureTask<Void> holder;

    public static void main(String[] arguments) throws IOException {
        Driver.answerRequests(new CatalogDriver()::serve);
    }

    private Object serve(JsonNode request) throws Exception {
        Identifier name = Identifier.fromString(request.get("table").asText());
        String database = name.getDatabaseName();
        return switch (request.get("action").asText()) {
            case "serve-rest" -> (rest = new RestServer(text(request, "folder"), text(request, "token"))).port();
            case "serve-hive" -> (hive = new Metastore(text(request, "folder"))).port();
            case "lose-reply" -> hive.loseReply(text(request, "call"));
            case "entry" -> hive.entry(database, name.getObjectName());
            case "refuse" -> hive.refuse(text(request, "call"));
            case "partitions" -> hive.partitions(database, name.getObjectName());
            case "catalog-partitions" -> catalog(request).listPartitions(name).stream().map(each -> each.spec()).toList();
            case "locks" -> hive.locks(database);
            case "databases" -> catalog(request).listDatabases();
            case "tables" -> catalog(request).listTables(database);
            case "vend", "add-partition", "create-text-table", "drop", "lock", "unlock" -> change(name, request);
            default -> Driver.serve(catalog(request), request);
        };
    }

    private Void change(Identifier name, JsonNode request) throws Exception {
        switch (text(request, "action")) {
            case "vend" -> rest.vend(name, pairs(request.get("credentials")), request.get("expiry").asLong());
            case "create-text-table" -> hive.createTextTable(name.getDatabaseName(), name.getObjectName(), pairs(request.path("properties")));
            case "add-partition" -> catalog(request).createPartitions(name, List.of(pairs(request.get("values"))));
            case "drop" -> catalog(request).dropTable(name, false);
            case "lock" -> lock((HiveCatalog) DelegateCatalog.rootCatalog(catalog(request)), name);
            default -> {
                release.complete(null);
                holder.get();
            }
        }
        return null;
    }

    /** Takes the lock of Java's commits, and keeps it until `unlock`. */
    private void lock(HiveCatalog catalog, Identifier name) {
        var held = new CompletableFuture<Void>();
        var released = release = new CompletableFuture<>();
        holder = new FutureTask<>(() -> {
            try {
                return catalog.runWithLock(name, () -> held.complete(null) ? released.join() : null);
            } catch (Exception failure) {
                held.completeExceptionally(failure);
                throw failure;
            }
        });
        new Thread(holder).start();
        held.join();
    }

    private Catalog catalog(JsonNode request) {
        return catalogs.computeIfAbsent(request.get("catalog"), json -> {
            Options options = Options.fromMap(pairs(json));
            options.set("cache-enabled", "false");
            return CatalogFactory.createCatalog(CatalogContext.create(options, new Configuration(false)));
        });
    }

    private static String text(JsonNode request, String member) {
        return request.get(member).textValue();
    }

    private static Map<String, String> pairs(JsonNode object) {
        Map<String, String> pairs = new HashMap<>();
        object.fieldNames().forEachRemaining(key -> pairs.put(key, object.get(key).asText()));
        return pairs;
    }
}

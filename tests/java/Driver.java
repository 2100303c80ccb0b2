import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.conf.Configuration;
import org.apache.paimon.catalog.*;
import org.apache.paimon.options.Options;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeJsonParser;
import org.apache.paimon.types.RowKind;

/** Java Paimon as a test oracle: one JSON request on each line in, one answer on each line out. */
public final class Driver {
    static final ObjectMapper JSON = new ObjectMapper();
    private static final Configuration HADOOP = new Configuration(false);

    interface Service {
        Object serve(JsonNode request) throws Exception;
    }

    public static void main(String[] arguments) throws IOException {
        answerRequests(Driver::serve);
    }

    static void answerRequests(Service service) throws IOException {
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        for (String line; (line = requests.readLine()) != null; ) {
            Object answer;
            try {
                answer = Collections.singletonMap("result", service.serve(JSON.readTree(line)));
            } catch (Throwable failure) {
                StringWriter trace = new StringWriter();
                failure.printStackTrace(new PrintWriter(trace));
                answer = Collections.singletonMap("error", trace.toString());
            }
            answers.println(JSON.writeValueAsString(answer));
        }
        System.exit(0);
    }

    /** Tables are found through a catalog, as an engine finds them. */
    static Object serve(JsonNode request) throws Exception {
        Options options = new Options();
        options.set("warehouse", request.get("warehouse").asText());
        options.set("cache-enabled", "false");
        try (Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options, HADOOP))) {
            return serve(catalog, request);
        }
    }

    static Object serve(Catalog catalog, JsonNode request) throws Exception {
        Identifier name = Identifier.fromString(request.get("table").asText());
        switch (request.get("action").asText()) {
            case "create" -> {
                catalog.createDatabase(name.getDatabaseName(), true);
                catalog.createTable(name, schema(request), false);
            }
            case "alter" -> catalog.alterTable(name, change(request.get("change")), false);
            default -> {
                return use((FileStoreTable) catalog.getTable(name), request);
            }
        }
        return null;
    }

    private static Object use(FileStoreTable table, JsonNode request) throws Exception {
        Writes writes = new Writes(table);
        switch (request.get("action").asText()) {
            case "export" -> new Reads(table, request).export(Path.of(request.get("to").asText()));
            case "write" -> writes.write(request.get("rows"), RowKind.INSERT);
            case "delete" -> writes.write(request.get("rows"), RowKind.DELETE);
            case "write-to-real-buckets" -> new PostponedWrites(table).write(request.get("rows"));
            case "update" -> writes.update(request.get("rows"), request.get("first").asLong());
            case "compact" -> writes.compact(request.get("full").asBoolean());
            case "job" -> StreamJob.serve(table, request);
            case "mask" -> new Masks(table).mask(request.get("position").asLong());
            case "expire" -> writes.expire(request.get("keep").asInt());
            case "tag" -> table.createTag(request.get("name").asText());
            case "branch" ->
                    table.createBranch(request.get("name").asText(), request.get("tag").asText());
            case "history" -> {
                return new History(table).serve(request.get("words"));
            }
            case "race" -> {
                return Racer.serve(table, request);
            }
            case "files" -> {
                return new Reads(table, request).files();
            }
            case "changes" -> {
                return new Streams(table).changes(request.get("start").asLong());
            }
            case "consume" -> {
                return new Streams(table).consume(request.get("consumer").asText());
            }
            case "curve" -> {
                return Curves.places(table);
            }
            case "buckets" -> {
                return writes.buckets(request.get("rows"));
            }
            default -> throw new IllegalArgumentException("unknown action in " + request);
        }
        return null;
    }

    private static DataType type(JsonNode node) {
        return DataTypeJsonParser.parseDataType(node, new AtomicInteger(-1));
    }

    private static Schema schema(JsonNode request) {
        Schema.Builder schema = Schema.newBuilder();
        for (JsonNode field : request.get("fields")) {
            schema.column(field.get("name").asText(), type(field.get("type")));
        }
        JsonNode options = request.get("options");
        options.fieldNames().forEachRemaining(key -> schema.option(key, options.get(key).asText()));
        return schema.primaryKey(texts(request.get("primary_key")))
                .partitionKeys(texts(request.get("partition_by")))
                .build();
    }

    private static SchemaChange change(JsonNode change) {
        List<String> words = texts(change);
        String name = words.get(1);
        String[] path = name.split("\\.");
        return switch (words.get(0)) {
            case "add-column" -> SchemaChange.addColumn(path, type(change.get(2)), null, null);
            case "drop-column" -> SchemaChange.dropColumn(path);
            case "rename-column" -> SchemaChange.renameColumn(path, words.get(2));
            case "set-type" -> SchemaChange.updateColumnType(path, type(change.get(2)), false);
            case "set-default" -> SchemaChange.updateColumnDefaultValue(path, words.get(2));
            case "set" -> SchemaChange.setOption(name, words.get(2));
            default -> throw new IllegalArgumentException("unknown change " + change);
        };
    }

    private static List<String> texts(JsonNode array) {
        List<String> texts = new ArrayList<>();
        array.forEach(each -> texts.add(each.asText()));
        return texts;
    }
}

import io.apicurio.registry.utils.converter.avro.AvroData;
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Runs Debezium's engine with the settings that its arguments give as key=value.
 *
 * <p>It prints a line for each record: the topic with the names of the headers, and then for the key and the value
 * their JSON with and without a schema, their Avro schema and their Avro, all in base64. With `count=N` it only says
 * when the first and the Nth came.
 */
public class Capture {
    private static final JsonConverter WITH_SCHEMA = converter(true);
    private static final JsonConverter BARE = converter(false);
    private static final AvroData AVRO = new AvroData(100);

    public static void main(String[] arguments) {
        Properties settings = new Properties();
        for (String argument : arguments) {
            settings.put(argument.split("=", 2)[0], argument.split("=", 2)[1]);
        }
        long wanted = Long.parseLong(settings.getProperty("count", "0"));
        AtomicLong seen = new AtomicLong();
        DebeziumEngine.create(Connect.class).using(settings).notifying(event -> {
            long number = seen.incrementAndGet();
            if (wanted == 0) {
                print(event.value());
            } else if (number == 1 || number == wanted) {
                System.out.println(number);
            }
        }).using((succeeded, message, error) -> {
            System.err.println(message);
            Runtime.getRuntime().halt(1);
        }).build().run();
    }

    private static JsonConverter converter(boolean hasSchemas) {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", hasSchemas, "replace.null.with.default", false), false);
        return converter;
    }

    private static void print(SourceRecord record) {
        List<String> headers = new ArrayList<>();
        record.headers().forEach(header -> headers.add(header.key()));
        List<String> fields = new ArrayList<>(List.of(record.topic() + " " + String.join(" ", headers)));
        add(fields, record.keySchema(), record.key());
        add(fields, record.valueSchema(), record.value());
        System.out.println(String.join(",", fields));
    }

    private static void add(List<String> fields, Schema schema, Object value) {
        if (value == null) {
            fields.addAll(List.of("", "", "", ""));
            return;
        }
        org.apache.avro.Schema avroSchema = AVRO.fromConnectSchema(schema);
        ByteArrayOutputStream avro = new ByteArrayOutputStream();
        try {
            new GenericDatumWriter<>(avroSchema)
                    .write(AVRO.fromConnectData(schema, value), EncoderFactory.get().directBinaryEncoder(avro, null));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        for (byte[] bytes : List.of(
                WITH_SCHEMA.fromConnectData("", schema, value),
                BARE.fromConnectData("", schema, value),
                avroSchema.toString().getBytes(StandardCharsets.UTF_8),
                avro.toByteArray())) {
            fields.add(Base64.getEncoder().encodeToString(bytes));
        }
    }
}

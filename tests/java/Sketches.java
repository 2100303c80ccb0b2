import java.io.*;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.function.LongConsumer;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.org.apache.datasketches.hll.HllSketch;
import org.apache.paimon.shade.org.apache.datasketches.hll.TgtHllType;
import org.apache.paimon.shade.org.apache.datasketches.memory.Memory;
import org.apache.paimon.shade.org.apache.datasketches.theta.Sketch;
import org.apache.paimon.shade.org.apache.datasketches.theta.UpdateSketch;
import org.apache.paimon.shade.org.roaringbitmap.longlong.Roaring64Bitmap;

/** A Driver that also makes and reads the values of `rbm64`, `hll_sketch` and `theta_sketch`, in hex. */
public final class Sketches {
    public static void main(String[] arguments) throws IOException {
        Driver.answerRequests(request -> switch (request.get("action").asText()) {
            case "make" -> HexFormat.of().formatHex(make(request));
            case "describe" -> describe(request.get("function").asText(), HexFormat.of().parseHex(request.get("value").asText()));
            default -> Driver.serve(request);
        });
    }

    /** Each of `ranges` is a start, a count and a step. */
    private static void feed(JsonNode request, LongConsumer set) {
        for (JsonNode range : request.get("ranges")) {
            for (long n = 0; n < range.get(1).asLong(); n++) {
                set.accept(range.get(0).asLong() + n * range.get(2).asLong());
            }
        }
    }

    private static byte[] make(JsonNode request) throws IOException {
        String form = request.get("form").asText();
        int size = request.get("size").asInt();
        switch (request.get("function").asText()) {
            case "hll_sketch" -> {
                var sketch = new HllSketch(size, TgtHllType.valueOf(form.substring(0, 5)));
                feed(request, sketch::update);
                return form.endsWith("updatable") ? sketch.toUpdatableByteArray() : sketch.toCompactByteArray();
            }
            case "theta_sketch" -> {
                var sketch = UpdateSketch.builder().setLogNominalEntries(size).build();
                feed(request, sketch::update);
                return switch (form) {
                    case "updatable" -> sketch.toByteArray();
                    case "compressed" -> sketch.compact().toByteArrayCompressed();
                    default -> sketch.compact(form.equals("ordered"), null).toByteArray();
                };
            }
            default -> {
                var bitmap = new Roaring64Bitmap();
                feed(request, bitmap::add);
                if (form.equals("runs")) {
                    bitmap.runOptimize();
                }
                var bytes = new ByteArrayOutputStream();
                bitmap.serialize(new DataOutputStream(bytes));
                return bytes.toByteArray();
            }
        }
    }

    /** What two values have in common if they stand for the same set. */
    private static Object describe(String function, byte[] value) throws IOException {
        switch (function) {
            case "hll_sketch" -> {
                var sketch = HllSketch.heapify(value);
                var contents = sketch.toString(false, true, false, false).lines();
                // The first column is a place in a hash table, or else repeats another.
                var cells = contents.map(line -> line.trim().replaceFirst("^\\S+", "")).sorted().toList();
                return List.of(sketch.getLgConfigK(), cells.hashCode(), sketch.getCompositeEstimate(), sketch.getEstimate());
            }
            case "theta_sketch" -> {
                return List.of(HexFormat.of().formatHex(value).hashCode(), Sketch.heapify(Memory.wrap(value)).getEstimate());
            }
            default -> {
                var bitmap = new Roaring64Bitmap();
                bitmap.deserialize(new DataInputStream(new ByteArrayInputStream(value)));
                List<Long> found = new ArrayList<>();
                // A look-up follows the tree's keys, which a walk does not.
                bitmap.forEach(number -> found.add(bitmap.contains(number) ? number : null));
                return List.of(found.hashCode(), bitmap.getLongCardinality());
            }
        }
    }
}

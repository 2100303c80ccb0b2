import java.io.File;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Hadoop's mini cluster on loopback, and its files as Hadoop's own client sees them. */
public final class HdfsCluster {
    public static void main(String[] arguments) throws Exception {
        Configuration conf = new Configuration();
        // So that the tests' files have several blocks, and their listings several pages.
        conf.setLong("dfs.blocksize", 4 << 20);
        conf.setInt("dfs.ls.limit", 20);
        // Without this, closing a file often waits half a second for the data node's report.
        conf.setInt("dfs.namenode.file.close.num-committed-allowed", 1);
        File folder = new File(System.getProperty("java.io.tmpdir"), "hdfs");
        conf.set("hadoop.security.key.provider.path", "jceks://file" + folder + "-keys.jks");
        var cluster = new MiniDFSCluster.Builder(conf, folder).numDataNodes(1).build();
        cluster.waitActive();
        var kms = new Kms(cluster.getNamesystem().getProvider());
        Driver.answerRequests(request -> serve(cluster, kms, request));
    }

    private static Object serve(MiniDFSCluster cluster, Kms kms, JsonNode request) throws Exception {
        FileSystem files = cluster.getFileSystem();
        Path path = new Path(null, null, request.get("path").asText());
        switch (request.get("action").asText()) {
            case "list" -> {
                Map<String, Long> sizes = new HashMap<>();
                for (var found = files.exists(path) ? files.listFiles(path, true) : null; found != null && found.hasNext(); ) {
                    var file = found.next();
                    sizes.put(file.getPath().toUri().getPath(), file.getLen());
                }
                return sizes;
            }
            case "status" -> {
                var status = files.getFileStatus(path);
                return List.of(status.getPermission().toString(), status.getReplication(), status.isEncrypted());
            }
            case "mkdirs" -> {
                return files.mkdirs(path);
            }
            case "encrypt" -> {
                files.mkdirs(path);
                cluster.getFileSystem().createEncryptionZone(path, Kms.KEY);
                return kms.uri();
            }
            case "read" -> {
                try (var in = files.open(path)) {
                    return in.readAllBytes();
                }
            }
            case "write" -> {
                try (var out = files.create(path)) {
                    out.write(request.get("data").binaryValue());
                }
                return List.of();
            }
            default -> {
                return cluster.getNameNodePort();
            }
        }
    }
}

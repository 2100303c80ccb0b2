import java.io.File;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.iceberg.Files;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.server.Server;

/** Iceberg's reference REST catalog on loopback, for tables on disk. It takes its port. */
public final class IcebergServer {
    record Disk() implements FileIO {
        private static File file(String url) {
            return new File(url.replaceFirst("^file:", ""));
        }

        public InputFile newInputFile(String url) {
            return Files.localInput(file(url));
        }

        public OutputFile newOutputFile(String url) {
            return Files.localOutput(file(url));
        }

        public void deleteFile(String url) {
            file(url).delete();
        }

        public Map<String, String> properties() {
            return Map.of();
        }
    }

    public static void main(String[] arguments) throws Exception {
        var catalog = new JdbcCatalog(properties -> new Disk(), null, true);
        String warehouse = new File("warehouse").getAbsolutePath();
        catalog.initialize("lake", Map.of("uri", "jdbc:sqlite:catalog.db", "warehouse", warehouse, "clients", "1"));
        var context = new ServletContextHandler();
        context.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
        var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
        server.setHandler(context);
        server.start();
    }
}

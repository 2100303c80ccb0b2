import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.security.GeneralSecurityException;
import java.util.Map;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.crypto.key.KeyProviderCryptoExtension;
import org.apache.hadoop.crypto.key.KeyProviderCryptoExtension.EncryptedKeyVersion;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** The one call of Hadoop's KMS that a client makes, answered on loopback by the name node's own key provider. */
final class Kms {
    static final String KEY = "lake";
    private final ObjectMapper json = new ObjectMapper();
    private final KeyProviderCryptoExtension keys;
    private final HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);

    Kms(KeyProviderCryptoExtension keys) throws Exception {
        this.keys = keys;
        keys.createKey(KEY, KeyProvider.options(keys.getConf()));
        keys.flush();
        server.createContext("/kms/v1/keyversion/", this::decrypt);
        server.start();
    }

    String uri() {
        return "kms://http@127.0.0.1:" + server.getAddress().getPort() + "/kms";
    }

    private void decrypt(HttpExchange exchange) throws IOException {
        try (exchange) {
            JsonNode asked = json.readTree(exchange.getRequestBody());
            String version = exchange.getRequestURI().getPath().split("/")[4];
            var encrypted = EncryptedKeyVersion.createForDecryption(
                    asked.get("name").asText(), version, asked.get("iv").binaryValue(), asked.get("material").binaryValue());
            byte[] answer = json.writeValueAsBytes(Map.of("name", "EK", "material", keys.decryptEncryptedKey(encrypted).getMaterial()));
            exchange.sendResponseHeaders(200, answer.length);
            exchange.getResponseBody().write(answer);
        } catch (GeneralSecurityException failure) {
            throw new IOException(failure);
        }
    }
}

import java.io.IOException;
import java.net.InetAddress;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import okhttp3.mockwebserver.Dispatcher;
import okhttp3.mockwebserver.MockResponse;
import okhttp3.mockwebserver.MockWebServer;
import okhttp3.mockwebserver.RecordedRequest;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.rest.RESTCatalogServer;
import org.apache.paimon.rest.RESTToken;
import org.apache.paimon.rest.auth.*;
import org.apache.paimon.rest.responses.ConfigResponse;

/** The REST catalog of Paimon's own tests, on loopback. It serves the warehouse `lake`, for a token or DLF's keys. */
final class RestServer {
    private static final Pattern DLF_KEY = Pattern.compile("(?:acs |DLF4-HMAC-SHA256 Credential=)([^:/]+)");

    private final RESTCatalogServer catalog;
    private final MockWebServer web = new MockWebServer();

    RestServer(String folder, String token) throws IOException {
        var bearer = new BearTokenAuthProvider(token);
        AuthProvider either = (headers, request) -> {
            var sent = new TreeMap<String, String>(String.CASE_INSENSITIVE_ORDER);
            sent.putAll(headers);
            var key = DLF_KEY.matcher(sent.getOrDefault("Authorization", ""));
            return key.lookingAt()
                    ? Map.of("Authorization", dlfSignature(sent, request, key.group(1), token))
                    : bearer.mergeAuthHeader(headers, request);
        };
        var defaults = new HashMap<>(Map.of("prefix", "paimon"));
        catalog = new RESTCatalogServer(folder, bearer, new ConfigResponse(defaults, Map.of()), "lake");
        Dispatcher theirs = catalog.initDispatcher(either);
        web.setDispatcher(
                new Dispatcher() {
                    // Its state is in plain maps and lists.
                    @Override
                    public synchronized MockResponse dispatch(RecordedRequest request)
                            throws InterruptedException {
                        // Head and body go out apart, which stalls a connection that is kept.
                        return theirs.dispatch(request).setHeader("Connection", "close");
                    }
                });
        web.start(InetAddress.getByName("127.0.0.1"), 0);
    }

    /**
     * What Paimon's own signer gives at the request's time, if the request has all of that signer's headers. Every
     * key has the same secret, and a temporary one, `STS.…`, has the token `token-of-` and its name.
     */
    private static String dlfSignature(Map<String, String> sent, RESTAuthParameter request, String id, String secret) {
        var key = new DLFToken(id, secret, id.startsWith("STS.") ? "token-of-" + id : null, null);
        boolean isOpenApi = sent.get("Authorization").startsWith("acs ");
        DLFRequestSigner signer = isOpenApi ? new DLFOpenApiSigner() : new DLFDefaultSigner("cn-hangzhou");
        Instant time = isOpenApi
                ? DateTimeFormatter.RFC_1123_DATE_TIME.parse(sent.get("Date"), Instant::from)
                : LocalDateTime.parse(sent.get("x-dlf-date"), DLFAuthProvider.AUTH_DATE_TIME_FORMATTER)
                        .toInstant(ZoneOffset.UTC);
        var signed = signer.signHeaders(request.data(), time, key.getSecurityToken(), sent.get("Host"));
        signed.replace("x-acs-signature-nonce", sent.get("x-acs-signature-nonce"));
        boolean isWhole = sent.containsKey("Content-Type") == signed.containsKey("Content-Type")
                && signed.keySet().stream().allMatch(name -> signed.get(name).equals(sent.get(name)));
        try {
            return isWhole ? signer.authorization(request, key, sent.get("Host"), signed) : "other headers";
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    int port() {
        return web.getPort();
    }

    void vend(Identifier table, Map<String, String> credentials, long expiryMillis) {
        catalog.setDataToken(table, new RESTToken(credentials, expiryMillis));
    }
}

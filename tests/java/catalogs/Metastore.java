import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.*;
import org.apache.hadoop.hive.metastore.api.*;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf.ConfVars;
import org.apache.hadoop.hive.metastore.security.TUGIContainingTransport;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.TProcessor;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;
import org.apache.thrift.transport.TTransport;

/** Hive's metastore on Derby. Its own main method would listen on every interface. */
final class Metastore {
    private final IHMSHandler handler;
    private final TServerSocket socket = new TServerSocket(new InetSocketAddress("127.0.0.1", 0));
    private final ThreadLocal<TTransport> caller = new ThreadLocal<>();
    private final AtomicReference<String> doomedCall = new AtomicReference<>();
    private final AtomicReference<String> refusedCall = new AtomicReference<>();

    Metastore(String folder) throws Exception {
        System.setProperty("derby.stream.error.file", folder + "/derby.log");
        Configuration conf = MetastoreConf.newMetastoreConf();
        MetastoreConf.setVar(conf, ConfVars.CONNECT_URL_KEY, "jdbc:derby:memory:hive;create=true");
        MetastoreConf.setVar(conf, ConfVars.WAREHOUSE, "file:" + folder);
        MetastoreConf.setBoolVar(conf, ConfVars.AUTO_CREATE_ALL, true);
        MetastoreConf.setBoolVar(conf, ConfVars.SCHEMA_VERIFICATION, false);
        // The defaults of these two are classes of Hive's query engine.
        MetastoreConf.setVar(conf, ConfVars.EXPRESSION_PROXY_CLASS, DefaultPartitionExpressionProxy.class.getName());
        MetastoreConf.setVar(conf, ConfVars.TASK_THREADS_ALWAYS, "org.apache.hadoop.hive.metastore.events.EventCleanerTask");
        TxnDbUtil.prepDb(conf);
        handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("test", conf, false), false);

        TProcessor theirs = new TUGIBasedProcessor<>(withLostReplies());
        TProcessor processor =
                (in, out) -> {
                    caller.set(in.getTransport());
                    return theirs.process(in, out);
                };
        var arguments = new TThreadPoolServer.Args(socket).processor(processor);
        new Thread(new TThreadPoolServer(arguments.transportFactory(new TUGIContainingTransport.Factory()))::serve).start();
    }

    private IHMSHandler withLostReplies() {
        InvocationHandler calls =
                (proxy, method, arguments) -> {
                    if (method.getName().equals(refusedCall.get())) {
                        refusedCall.set(null);
                        throw new MetaException("the test refuses this call");
                    }
                    try {
                        return method.invoke(handler, arguments);
                    } catch (InvocationTargetException thrown) {
                        throw thrown.getCause();
                    } finally {
                        String doomed = doomedCall.get();
                        if (method.getName().equals(doomed) && doomedCall.compareAndSet(doomed, null)) {
                            caller.get().close();
                        }
                    }
                };
        return (IHMSHandler) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {IHMSHandler.class}, calls);
    }

    int port() {
        return socket.getServerSocket().getLocalPort();
    }

    /** The next such call has its effect, and its caller gets no answer. Gives the one still awaited. */
    String loseReply(String call) {
        return doomedCall.getAndSet(call);
    }

    /** The next such call fails and has no effect. Gives the one still awaited. */
    String refuse(String call) {
        return refusedCall.getAndSet(call);
    }

    /** What Hive's own tools see of a table. */
    Map<String, Object> entry(String database, String name) throws Exception {
        Table table = handler.get_table(database, name);
        StorageDescriptor storage = table.getSd();
        List<List<String>> columns = new ArrayList<>();
        storage.getCols().forEach(each -> columns.add(List.of(each.getName(), each.getType())));
        return Map.of(
                "type", table.getTableType(),
                "retention", table.getRetention(),
                "properties", table.getParameters(),
                "partition_keys", table.getPartitionKeysSize(),
                "columns", columns,
                "location", storage.getLocation(),
                "formats", List.of(storage.getInputFormat(), storage.getOutputFormat(), storage.getSerdeInfo().getSerializationLib()));
    }

    /** The partitions that Hive's own tools see. */
    List<Map<String, Object>> partitions(String database, String name) throws Exception {
        List<Map<String, Object>> found = new ArrayList<>();
        for (Partition each : handler.get_partitions(database, name, (short) -1)) {
            found.add(Map.of(
                    "values", each.getValues(),
                    "location", each.getParameters().getOrDefault("paimon_location", each.getSd().getLocation()),
                    "columns", each.getSd().getCols().stream().map(FieldSchema::getName).toList(),
                    "format", each.getSd().getInputFormat()));
        }
        return found;
    }

    /** Makes a table that is not Paimon's. */
    void createTextTable(String database, String name, Map<String, String> properties) throws Exception {
        StorageDescriptor storage = new StorageDescriptor();
        storage.setCols(List.of(new FieldSchema("line", "string", null)));
        storage.setInputFormat("org.apache.hadoop.mapred.TextInputFormat");
        storage.setSerdeInfo(new SerDeInfo(name, null, new HashMap<>()));
        handler.create_table(new Table(name, database, "test", 0, 0, 0, storage, List.of(), properties, null, null, "MANAGED_TABLE"));
    }

    /** Such as `ACQUIRED` or `WAITING`, for each lock in a database. */
    List<String> locks(String database) throws Exception {
        ShowLocksRequest request = new ShowLocksRequest();
        request.setDbname(database);
        return handler.show_locks(request).getLocks().stream().map(lock -> lock.getState().name()).sorted().toList();
    }
}

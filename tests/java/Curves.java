import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.paimon.CoreOptions;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.sort.hilbert.HilbertIndexer;
import org.apache.paimon.sort.zorder.ZIndexer;
import org.apache.paimon.table.FileStoreTable;

/** Where Java's sorters place each row of a clustered table, whose first column is an INT id. */
final class Curves {
    static Map<Integer, String> places(FileStoreTable table) throws Exception {
        CoreOptions options = table.coreOptions();
        List<String> columns = options.clusteringColumns();
        Function<InternalRow, byte[]> place;
        if (options.clusteringStrategy(columns.size()) == CoreOptions.OrderType.HILBERT) {
            var indexer = new HilbertIndexer(table.rowType(), columns);
            indexer.open();
            place = indexer::index;
        } else {
            var indexer = new ZIndexer(table.rowType(), columns, options.varTypeSize());
            indexer.open();
            place = indexer::index;
        }
        var places = new TreeMap<Integer, String>();
        var read = table.newReadBuilder();
        read.newRead()
                .createReader(read.newScan().plan())
                .forEachRemaining(row -> places.put(row.getInt(0), HexFormat.of().formatHex(place.apply(row))));
        return places;
    }
}

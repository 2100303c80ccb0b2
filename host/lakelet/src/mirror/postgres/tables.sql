-- One JSON object for each table. It takes no lock on any, so it never waits.
WITH RECURSIVE tables AS (
    SELECT c.*, n.nspname
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
        AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND :only
        AND NOT EXISTS (
            SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
), tree AS (
    SELECT oid AS root, oid, relkind FROM tables
    UNION ALL
    SELECT root, c.oid, c.relkind
    FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid JOIN pg_class c ON c.oid = i.inhrelid
    WHERE tree.relkind = 'p'
), leaves AS (
    SELECT root, array_agg(c.oid) AS oids, sum(c.relpages) AS pages,
        json_agg(ARRAY[c.oid::int8, c.relfilenode::int8] ORDER BY c.oid) AS files,
        bool_and(c.relkind = 'r' AND c.relpersistence = 'p') AS are_logged,
        array_agg(DISTINCT c.relreplident::text) AS identities
    FROM tree JOIN pg_class c USING (oid) WHERE c.relkind <> 'p' GROUP BY root
)
SELECT json_build_object(
    'oid', t.oid::int8, 'schema', t.nspname, 'name', t.relname, 'comment', obj_description(t.oid, 'pg_class'),
    'columns_ever', t.relnatts, 'files', coalesce(l.files, '[]'), 'pages', coalesce(l.pages, 0),
    'is_logged', coalesce(l.are_logged, true), 'identity', t.relreplident,
    'identities', coalesce(l.identities, '{}'),
    'may_read', has_table_privilege(t.oid, 'SELECT') AND has_schema_privilege(t.relnamespace, 'USAGE'),
    'hides_rows', row_security_active(t.oid),
    'may_publish', pg_has_role(t.relowner, 'USAGE') AND coalesce(pg_has_role(p.pubowner, 'USAGE'), true),
    'membership', coalesce(CASE WHEN p.puballtables THEN p.oid ELSE r.oid END::int8, 0),
    'is_filtered', coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL,
    'key', ARRAY(
        SELECT a.attname
        FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k (number, place), pg_attribute a
        WHERE i.indrelid = t.oid AND i.indimmediate AND i.indisvalid AND k.place <= i.indnkeyatts
            AND CASE t.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
            AND a.attrelid = t.oid AND a.attnum = k.number
        ORDER BY k.place),
    'columns', ARRAY(
        SELECT json_build_object(
            'id', a.attnum, 'name', a.attname, 'type', a.atttypid::int8, 'modifier', a.atttypmod,
            'revision', a.xmin::text::int8, 'generated', a.attgenerated, 'comment', col_description(t.oid, a.attnum),
            'is_backfilled', a.atthasmissing OR t.relkind = 'p' AND EXISTS (
                SELECT FROM pg_attribute WHERE attrelid = ANY (l.oids) AND attname = a.attname AND atthasmissing),
            'labels', CASE WHEN a.atttypid < 16384 THEN '{}' ELSE ARRAY(
                SELECT hashtext(e.oid || e.enumlabel) FROM pg_type y JOIN pg_enum e
                    ON e.enumtypid IN (y.oid, y.typelem, y.typbasetype) WHERE y.oid = a.atttypid ORDER BY e.oid) END)
        FROM pg_attribute a WHERE a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum))
FROM tables t
    LEFT JOIN leaves l ON l.root = t.oid
    LEFT JOIN pg_publication p ON p.pubname = :publication
    LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid AND r.prrelid = t.oid
ORDER BY t.nspname, t.relname

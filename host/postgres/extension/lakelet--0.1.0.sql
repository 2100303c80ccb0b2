\echo Use "CREATE EXTENSION lakelet" to load this file. \quit

CREATE SCHEMA lakelet;
GRANT USAGE ON SCHEMA lakelet TO PUBLIC;

CREATE FUNCTION lakelet.handler() RETURNS fdw_handler LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lakelet_handler';
CREATE FUNCTION lakelet.validator(text[], oid) RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lakelet_validator';
CREATE FOREIGN DATA WRAPPER lakelet HANDLER lakelet.handler VALIDATOR lakelet.validator;

-- The newest change that PostgreSQL has committed to each Paimon table. Its messages are null once it has landed.
CREATE TABLE lakelet.commits (
    location text PRIMARY KEY,
    commit_user text NOT NULL,
    number bigint NOT NULL,
    server oid NOT NULL,
    role oid NOT NULL,
    name text NOT NULL,
    branch text,
    truncates boolean NOT NULL,
    messages bytea
);

CREATE FUNCTION lakelet.finish_commit(text) RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lakelet_finish_commit';
REVOKE ALL ON FUNCTION lakelet.finish_commit FROM PUBLIC;

-- A drop could take committed rows with that table, or the way to their store. The trigger may go too, so it must act
-- before the drop knows its objects. After a failure here, the transaction's commit checks what has gone.
CREATE FUNCTION lakelet.finish_commits() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    due text;
BEGIN
    FOREACH due IN ARRAY ARRAY(SELECT location FROM lakelet.commits WHERE messages IS NOT NULL) LOOP
        BEGIN
            PERFORM lakelet.finish_commit(due);
        EXCEPTION WHEN OTHERS THEN
        END;
    END LOOP;
END
$$;

CREATE EVENT TRIGGER lakelet_finish_commits ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP OWNED', 'DROP SCHEMA', 'DROP SERVER', 'DROP USER MAPPING')
    EXECUTE FUNCTION lakelet.finish_commits();

CREATE FUNCTION lakelet.call_with_text(oid, text, text) RETURNS text
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lakelet_call';

CREATE FUNCTION lakelet.call(foreign_table regclass, call text, settings json DEFAULT '{}') RETURNS jsonb
    LANGUAGE sql STRICT
    RETURN lakelet.call_with_text(foreign_table, call, settings::text)::jsonb;

CREATE FUNCTION lakelet.create_table(
    foreign_table text, like_table regclass, server name, paimon_table text, settings jsonb DEFAULT '{}'
) RETURNS jsonb LANGUAGE plpgsql STRICT AS $$
DECLARE
    name text := (SELECT string_agg(quote_ident(part), '.') FROM unnest(parse_ident(foreign_table)) part);
    columns text := (
        SELECT string_agg(
            format('%I %s%s%s', attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN ' NOT NULL' END, (
                SELECT ' DEFAULT ' || pg_get_expr(adbin, adrelid)
                FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum AND attgenerated = '')),
            ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = like_table AND attnum > 0 AND NOT attisdropped);
    key jsonb := (
        SELECT jsonb_agg(attname ORDER BY array_position(conkey, attnum))
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = like_table AND contype = 'p');
BEGIN
    EXECUTE format('CREATE FOREIGN TABLE %s (%s) SERVER %I OPTIONS (table %L)', name, columns, server, paimon_table);
    IF jsonb_typeof(settings) <> 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the settings must be a JSON object';
    END IF;
    -- A null among the settings takes the key away.
    settings := jsonb_strip_nulls(jsonb_build_object('primary_key', key) || settings);
    IF EXISTS (SELECT FROM pg_attribute WHERE attrelid = like_table AND settings -> 'primary_key' ? attname
        AND atttypid = 'numeric'::regtype AND atttypmod < 0)
    THEN
        RAISE feature_not_supported USING
            MESSAGE = 'a numeric in the key needs a precision and a scale, or 1.0 and 1.00 would be two keys';
    END IF;
    RETURN lakelet.call(name::regclass, 'create', settings::json);
END
$$;

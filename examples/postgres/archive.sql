-- Moves old rows to a Paimon table. Run it as a superuser: psql -v warehouse=/srv/lake -f archive.sql

CREATE EXTENSION lakelet;
CREATE SERVER lake FOREIGN DATA WRAPPER lakelet OPTIONS (warehouse :'warehouse');

CREATE TABLE events (id bigint PRIMARY KEY, day date NOT NULL, payload jsonb);
INSERT INTO events SELECT n, date '2025-12-29' + n, jsonb_build_object('n', n) FROM generate_series(1, 5) n;

SELECT lakelet.create_table('old_events', 'events', 'lake', 'shop.old_events') -> 'primary_key' AS key;

WITH moved AS (DELETE FROM events WHERE day < '2026-01-01' RETURNING *)
INSERT INTO old_events SELECT * FROM moved;

SELECT * FROM old_events ORDER BY id;

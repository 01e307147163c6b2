-- Version 1 of the schema. The lock lets two brokers start on an empty database at the same time.
DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(1380143956, 0);
    IF EXISTS (
        SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'ringcast_schema'
    ) THEN
        RETURN;
    END IF;

    CREATE TABLE ringcast_schema (version integer NOT NULL);
    INSERT INTO ringcast_schema VALUES (1);

    CREATE TABLE ringcast_owner (
        epoch bigint NOT NULL,
        token bigint NOT NULL,
        server text NOT NULL,
        holder text NOT NULL,
        lease_until timestamptz NOT NULL,
        change bigint NOT NULL
    );
    INSERT INTO ringcast_owner VALUES (0, 0, '', '', now(), 0);

    CREATE TABLE ringcast_files (
        store text COLLATE "C",
        name text COLLATE "C",
        length bigint NOT NULL,
        PRIMARY KEY (store, name)
    );

    -- Rows live for seconds, so vacuum must keep up, and never lock the table to shorten it.
    CREATE TABLE ringcast_extents (
        store text COLLATE "C",
        name text COLLATE "C",
        start bigint,
        epoch bigint NOT NULL,
        change bigint NOT NULL,
        bytes bytea NOT NULL,
        PRIMARY KEY (store, name, start)
    ) WITH (
        autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_cost_delay = 0,
        vacuum_truncate = false, toast.vacuum_truncate = false
    );
    ALTER TABLE ringcast_extents ALTER bytes SET STORAGE EXTERNAL;
END $$

-- IDs are any text, of any length, so rows are keyed by SHA-256 digests and IDs are kept as bytes.
-- Each write is one statement. No lock waits on a host, so a frozen host holds nobody up.

CREATE TABLE format (
    version integer NOT NULL,
    checked_at timestamptz
);
INSERT INTO format (version) VALUES (0);

CREATE TABLE heads (
    session bytea PRIMARY KEY,
    session_id bytea,  -- null from the session's deletion until the head is next written
    epoch bigint NOT NULL,
    data bytea NOT NULL,
    written_at timestamptz NOT NULL
);

CREATE TABLE actors (
    actor bytea PRIMARY KEY,
    session bytea NOT NULL,
    session_id bytea NOT NULL,
    actor_id bytea NOT NULL,
    revision bigint NOT NULL,
    epoch bigint NOT NULL,
    written_at timestamptz NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX ON actors (session);

CREATE TABLE batches (
    revision bigint NOT NULL,
    epoch bigint NOT NULL,
    has_snapshot boolean NOT NULL,
    actor bytea NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (actor, revision)
);
CREATE INDEX ON batches (actor, revision) WHERE has_snapshot;

CREATE TABLE operations (
    operation bytea PRIMARY KEY,
    session bytea NOT NULL,
    actor bytea NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY,
    epoch bigint NOT NULL,
    lock bytea,
    state text NOT NULL,
    data bytea NOT NULL,  -- all but the state and the receipt
    receipt bytea
);
CREATE INDEX ON operations (session, position);
CREATE INDEX ON operations (session, actor) WHERE state = 'dispatched';
CREATE INDEX ON operations (lock) WHERE state = 'dispatched' AND lock IS NOT NULL;

CREATE TABLE documents (
    folder bytea NOT NULL,
    document bytea NOT NULL,
    collection text NOT NULL,
    scope bytea NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL,
    written_at timestamptz NOT NULL,
    PRIMARY KEY (folder, document)
);

CREATE TABLE leases (
    lease bytea PRIMARY KEY,
    holder uuid NOT NULL,  -- new with each taking, and so the fencing token
    expires_at timestamptz NOT NULL,
    wanted boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);

CREATE FUNCTION lock_key(digest bytea) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT ('x' || encode(substr(digest, 1, 8), 'hex'))::bit(64)::bigint
$$;

CREATE VIEW open_operations AS
    SELECT * FROM operations
    WHERE state = 'dispatched'
        AND epoch = coalesce((SELECT epoch FROM heads WHERE session = operations.session), 0);

-- The session's epoch, which then stays as it is until the caller commits.
CREATE FUNCTION hold_epoch(_session bytea) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(lock_key(_session));
    RETURN coalesce((SELECT epoch FROM heads WHERE session = _session), 0);
END $$;

CREATE FUNCTION swap_head(_session bytea, _session_id bytea, _old bytea, _new bytea, _epoch bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(lock_key(_session));
    IF (SELECT data FROM heads WHERE session = _session) IS DISTINCT FROM _old THEN
        RETURN false;
    END IF;
    INSERT INTO heads VALUES (_session, _session_id, _epoch, _new, now())
    ON CONFLICT (session) DO UPDATE
        SET session_id = _session_id, epoch = _epoch, data = _new, written_at = now();
    RETURN true;
END $$;

CREATE FUNCTION take_lease(_lease bytea, _holder uuid, _term interval)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM leases WHERE lease = _lease AND expires_at <= now();
    INSERT INTO leases VALUES (_lease, _holder, now() + _term) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        RETURN true;
    END IF;
    -- The holder announces its release only if somebody has asked.
    SET LOCAL synchronous_commit = off;
    UPDATE leases SET wanted = true WHERE lease = _lease AND NOT wanted;
    RETURN false;
END $$;

-- No wait for the disk: if a crash loses the release, the lease expires.
CREATE FUNCTION release_lease(_lease bytea, _holder uuid)
RETURNS TABLE (was_wanted boolean) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    RETURN QUERY DELETE FROM leases WHERE lease = _lease AND holder = _holder RETURNING wanted;
END $$;

-- True, or an error if any was taken over. None can be taken until the caller commits.
CREATE FUNCTION hold_leases(_leases bytea[], _holders uuid[])
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    held bigint;
BEGIN
    PERFORM FROM leases WHERE lease = ANY (_leases) AND holder = ANY (_holders) FOR KEY SHARE;
    GET DIAGNOSTICS held = ROW_COUNT;
    IF held < cardinality(_leases) THEN
        RAISE 'Another host has taken this work over.';
    END IF;
    RETURN true;
END $$;

-- No wait for the disk: if a crash loses the lease, its first append is fenced.
CREATE FUNCTION take_actor(_actor bytea, _holder uuid, _term interval, _session bytea)
RETURNS TABLE (tip_revision bigint, tip_epoch bigint, session_epoch bigint) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    IF take_lease(_actor, _holder, _term) THEN
        RETURN QUERY SELECT coalesce(actors.revision, 0), coalesce(actors.epoch, 0),
            coalesce((SELECT epoch FROM heads WHERE session = _session), 0)
        FROM (SELECT) AS one LEFT JOIN actors ON actor = _actor;
    END IF;
END $$;

-- Why the holder may not write, or null. A lease that has expired but not been taken still holds,
-- so that runs survive a restart of the database.
CREATE FUNCTION fence_writer(_actor bytea, _holder uuid, _revision bigint)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(lock_key(_actor));
    -- Holds off a takeover, which deletes the row, but not the host's renewal of all its leases.
    PERFORM FROM leases WHERE lease = _actor AND holder = _holder FOR KEY SHARE;
    IF NOT FOUND THEN
        RETURN 'The actor''s lease was released or taken over.';
    ELSIF coalesce((SELECT revision FROM actors WHERE actor = _actor), 0) <> _revision THEN
        RETURN format('The actor''s log does not end at revision %s.', _revision);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION append_batch(
    _session bytea, _actor bytea, _holder uuid, _expected bigint, _session_epoch bigint,
    _session_id bytea, _actor_id bytea,
    _revision bigint, _epoch bigint, _has_snapshot boolean, _data bytea
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    refusal text;
BEGIN
    IF hold_epoch(_session) <> _session_epoch THEN
        RETURN 'The session was restored or deleted.';
    END IF;
    refusal := fence_writer(_actor, _holder, _expected);
    IF refusal IS NULL THEN
        INSERT INTO batches VALUES (_revision, _epoch, _has_snapshot, _actor, _data);
        INSERT INTO actors
        VALUES (_actor, _session, _session_id, _actor_id, _revision, _epoch, now())
        ON CONFLICT (actor) DO UPDATE SET revision = _revision, epoch = _epoch, written_at = now();
    END IF;
    RETURN refusal;
END $$;

CREATE FUNCTION rewrite_log(
    _session bytea, _actor bytea, _holder uuid, _expected bigint,
    _revisions bigint[], _epochs bigint[], _snapshots boolean[], _data bytea[]
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    refusal text;
BEGIN
    PERFORM hold_epoch(_session);
    refusal := fence_writer(_actor, _holder, _expected);
    IF refusal IS NULL THEN
        DELETE FROM batches WHERE actor = _actor;
        INSERT INTO batches (actor, revision, epoch, has_snapshot, data)
        SELECT _actor, * FROM unnest(_revisions, _epochs, _snapshots, _data);
    END IF;
    RETURN refusal;
END $$;

CREATE FUNCTION delete_logs(_session bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(lock_key(_session));
    DELETE FROM batches WHERE actor IN (SELECT actor FROM actors WHERE session = _session);
    DELETE FROM actors WHERE session = _session;
    UPDATE heads SET session_id = NULL WHERE session = _session;
END $$;

-- No row if it is retired.
CREATE FUNCTION prepare_operation(
    _operation bytea, _session bytea, _actor bytea, _epoch bigint, _lock bytea, _data bytea
) RETURNS SETOF operations LANGUAGE plpgsql AS $$
BEGIN
    IF hold_epoch(_session) = _epoch THEN
        INSERT INTO operations (operation, session, actor, epoch, lock, state, data)
        VALUES (_operation, _session, _actor, _epoch, _lock, 'prepared', _data)
        ON CONFLICT DO NOTHING;
        RETURN QUERY SELECT * FROM operations WHERE operation = _operation;
    END IF;
END $$;

CREATE FUNCTION dispatch_operation(_operation bytea, _session bytea)
RETURNS TABLE (stored operations, fenced boolean, moved boolean) LANGUAGE plpgsql AS $$
DECLARE
    session_epoch bigint := hold_epoch(_session);
    wanted operations;
BEGIN
    SELECT * INTO wanted FROM operations WHERE operation = _operation FOR UPDATE;
    fenced := wanted.state = 'prepared' AND wanted.epoch <> session_epoch;
    moved := false;
    IF wanted.state = 'prepared' AND NOT fenced THEN
        PERFORM pg_advisory_xact_lock(lock_key(wanted.lock));
        UPDATE operations SET state = 'dispatched', position = DEFAULT
        WHERE operation = _operation
            AND NOT EXISTS (SELECT FROM open_operations WHERE lock = wanted.lock);
        moved := FOUND;
    END IF;
    RETURN QUERY SELECT operations, fenced, moved FROM operations
    WHERE operation = wanted.operation;
END $$;

CREATE FUNCTION settle_operation(_operation bytea, _from text, _to text, _receipt bytea)
RETURNS SETOF operations LANGUAGE plpgsql AS $$
BEGIN
    UPDATE operations SET state = _to, receipt = _receipt
    WHERE operation = _operation AND state = _from;
    RETURN QUERY SELECT * FROM operations WHERE operation = _operation;
END $$;

-- +goose Up
create table zero_pubsub_groups (
	id bigint generated always as identity primary key,
	topic text collate "C" not null,
	name text collate "C" not null,
	starts_after bigint not null,
	unique (topic, name)
);

-- A queue's dead rows are all at the head of its index, where each read begins, so
-- vacuum must come after a fixed number of them and must clean the index. Truncating
-- would lock the table.
create table zero_pubsub_messages (
	id bigint generated always as identity,
	topic text collate "C" not null,
	headers text not null default '{}',
	body bytea not null,
	primary key (topic, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_index_cleanup = true, vacuum_truncate = false);

-- The lease is in no index, and pages are left half empty, so that a claim adds no index entry.
create table zero_pubsub_deliveries (
	id bigint generated always as identity,
	group_id bigint not null,
	message_id bigint not null,
	holder bigint not null default 0,
	leased_until bigint not null default 0,
	claims integer not null default 0,
	crashes integer not null default 0,
	headers text not null,
	body bytea not null,
	primary key (group_id, id)
) with (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_index_cleanup = true, vacuum_truncate = false);

-- These functions take one round trip, so a client that vanishes leaves no lock. Their
-- settings keep them on the index, since a queue's statistics are always out of date.

-- +goose StatementBegin
create function zero_pubsub_dispatch(of_topic text, last_id bigint, max_rows integer, max_bytes bigint) returns boolean
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
declare
	moved_any boolean;
begin
	perform from zero_pubsub_messages where topic = of_topic and id <= last_id order by id limit 1;
	if not found then
		return false;
	end if;
	perform from zero_pubsub_groups where topic = of_topic order by name for update;
	if not found then
		return false;
	end if;
	with moved as (
		delete from zero_pubsub_messages where ctid = any (array(
			select ctid from (
				select ctid, sum(length(body)) over (order by id rows unbounded preceding) - length(body) as bytes_before
				from zero_pubsub_messages where topic = of_topic and id <= last_id order by id limit max_rows
			) oldest where bytes_before < max_bytes))
		returning id, headers, body
	), copied as (
		insert into zero_pubsub_deliveries (group_id, message_id, headers, body)
		select g.id, m.id, m.headers, m.body from moved m join zero_pubsub_groups g on g.topic = of_topic and g.starts_after < m.id
		order by m.id
	)
	select exists (select from moved) into moved_any;
	return moved_any;
end $$;
-- +goose StatementEnd

-- +goose StatementBegin
create function zero_pubsub_claim(of_topic text, of_group bigint, new_holder bigint, lease_ms bigint, wanted integer, max_rows integer, max_bytes bigint)
returns setof zero_pubsub_deliveries
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
declare
	now_ms bigint := extract(epoch from clock_timestamp()) * 1000;
begin
	perform from zero_pubsub_deliveries where group_id = of_group and leased_until <= now_ms order by id offset wanted - 1 limit 1;
	if not found then
		perform zero_pubsub_dispatch(of_topic, 9223372036854775807, max_rows, max_bytes);
		now_ms := extract(epoch from clock_timestamp()) * 1000;
	end if;
	return query
		update zero_pubsub_deliveries set holder = new_holder, leased_until = now_ms + lease_ms, claims = claims + 1
		where ctid = any (array(
			select ctid from zero_pubsub_deliveries where group_id = of_group and leased_until <= now_ms
			order by id limit wanted for update skip locked))
		returning *;
end $$;
-- +goose StatementEnd

-- +goose Up
-- With autoincrement no ID is used twice, so a late acknowledgement cannot delete a newer row.
create table zero_pubsub_groups (
	id integer primary key autoincrement,
	topic text not null,
	name text not null,
	starts_after integer not null,
	unique (topic, name)
);

create table zero_pubsub_messages (
	id integer primary key autoincrement,
	topic text not null,
	headers text not null default '{}',
	body blob not null
);
create index zero_pubsub_by_topic on zero_pubsub_messages (topic);

create table zero_pubsub_deliveries (
	id integer primary key autoincrement,
	group_id integer not null,
	message_id integer not null,
	holder integer not null default 0,
	leased_until integer not null default 0,
	claims integer not null default 0,
	crashes integer not null default 0,
	headers text not null,
	body blob not null
);
create index zero_pubsub_by_group on zero_pubsub_deliveries (group_id);

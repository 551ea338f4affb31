-- +goose Up
-- MySQL commits each statement, so each can be repeated. Names are binary so that letter case counts.
create table if not exists zero_pubsub_groups (
	id bigint auto_increment primary key,
	topic varbinary(255) not null,
	name varbinary(100) not null,
	starts_after bigint not null,
	unique (topic, name)
) engine = InnoDB;

create table if not exists zero_pubsub_messages (
	id bigint auto_increment primary key,
	topic varbinary(255) not null,
	headers mediumtext character set utf8mb4 not null default ('{}'),
	body longblob not null,
	index zero_pubsub_by_topic (topic, id)
) engine = InnoDB;

create table if not exists zero_pubsub_deliveries (
	id bigint auto_increment primary key,
	group_id bigint not null,
	message_id bigint not null,
	holder bigint not null default 0,
	leased_until bigint not null default 0,
	claims integer not null default 0,
	crashes integer not null default 0,
	headers mediumtext character set utf8mb4 not null,
	body longblob not null,
	index zero_pubsub_by_group (group_id, id)
) engine = InnoDB;

-- +goose Up
-- MySQL commits this at once, so a crash can leave the table without its version.
create table if not exists zero_kv (
    name       varbinary(767) primary key,
    value      mediumblob     not null,
    expires_at bigint         not null, -- milliseconds since 1970
    index zero_kv_expires_at (expires_at)
) engine = InnoDB;

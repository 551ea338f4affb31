-- +goose Up
create table zero_kv (
    name       bytea  primary key,
    value      bytea  not null,
    expires_at bigint not null -- milliseconds since 1970
);
create index zero_kv_expires_at on zero_kv (expires_at);

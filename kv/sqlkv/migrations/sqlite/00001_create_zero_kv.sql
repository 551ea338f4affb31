-- +goose Up
create table zero_kv (
    name       blob    primary key not null,
    value      blob    not null,
    expires_at integer not null -- milliseconds since 1970
);
create index zero_kv_expires_at on zero_kv (expires_at);

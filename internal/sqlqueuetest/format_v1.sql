insert into zero_pubsub_groups (topic, name, starts_after) values ('fixture', 'app', 0);
insert into zero_pubsub_messages (topic, headers, body) values
	('fixture', '{"Zero-Format":"1","Zero-Message-Id":"id-1","Zero-Key":"k","Tenant":"a"}', 'published'),
	('fixture/dlq', '{"Zero-Format":"1","Zero-Message-Id":"id-2","Zero-Dead-Group":"app","Zero-Dead-Reason":"no","Zero-Dead-Time":"2027-01-02T03:04:05Z"}', 'dead');
insert into zero_pubsub_deliveries (group_id, message_id, holder, leased_until, claims, crashes, headers, body)
	select id, 1, 7, 1700000000000, 1, 0, '{"Zero-Format":"1","Zero-Message-Id":"id-3"}', 'lease ended' from zero_pubsub_groups where topic = 'fixture';
insert into zero_pubsub_deliveries (group_id, message_id, holder, leased_until, claims, crashes, headers, body)
	select id, 2, 7, 9000000000000, 1, 0, '{"Zero-Format":"1","Zero-Message-Id":"id-4"}', 'leased' from zero_pubsub_groups where topic = 'fixture'

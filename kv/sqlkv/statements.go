package sqlkv

import (
	"strconv"
	"strings"

	"github.com/zero/zero/internal/sqltext"
)

// sweepBatch keeps each deletion of expired rows short.
const sweepBatch = 1000

// statements are one dialect's SQL. Those that insert take a name, a value and a
// lifetime. Those that update take a value, a lifetime and a name.
type statements struct {
	get, set, insert, swap, delete, sweep string
	// replaceExpired comes before insert where that cannot replace an expired row itself.
	replaceExpired string
}

func statementsFor(dialect string) statements {
	const (
		row    = "into zero_kv (name, value, expires_at) values (?, ?, {now} + ?)"
		upsert = "insert " + row + " on conflict (name) do update set value = excluded.value, expires_at = excluded.expires_at"
		update = "update zero_kv set value = ?, expires_at = {now} + ? where name = ?"
		sweep  = "delete from zero_kv where expires_at <= {now}"
	)
	prepare := func(text string) string {
		text = strings.NewReplacer("{now}", sqltext.NowMillis(dialect), "{batch}", strconv.Itoa(sweepBatch)).Replace(text)
		return sqltext.Rebind(dialect, text)
	}
	s := statements{
		get:    prepare("select value from zero_kv where name = ? and expires_at > {now}"),
		set:    prepare(upsert),
		insert: prepare(upsert + " where zero_kv.expires_at <= {now}"),
		swap:   prepare(update + " and value = ? and expires_at > {now}"),
		delete: prepare("delete from zero_kv where name = ?"),
		// The outer condition spares a row that was renewed after the subquery chose it.
		sweep: prepare(sweep + " and name in (select name from zero_kv where expires_at <= {now} limit {batch})"),
	}
	if dialect == sqltext.MySQL { // whose upsert has no condition, and counts an unchanged row like a new one
		s.set = prepare("insert " + row + " on duplicate key update value = values(value), expires_at = values(expires_at)")
		s.replaceExpired = prepare(update + " and expires_at <= {now}")
		s.insert = prepare("insert ignore " + row)
		s.sweep = prepare(sweep + " order by expires_at limit {batch}")
	}
	return s
}

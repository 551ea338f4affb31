package sqlkv

import (
	"regexp"
	"strconv"
	"strings"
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

// clocks give the database's time, in milliseconds since 1970.
var clocks = map[string]string{
	"sqlite":   "cast(round(unixepoch('subsec') * 1000) as integer)",
	"postgres": "floor(extract(epoch from statement_timestamp()) * 1000)::bigint",
	"mysql":    "(timestampdiff(microsecond, '1970-01-01', utc_timestamp(3)) div 1000)",
}

func statementsFor(dialect string) statements {
	const (
		row    = "into zero_kv (name, value, expires_at) values (?, ?, {now} + ?)"
		upsert = "insert " + row + " on conflict (name) do update set value = excluded.value, expires_at = excluded.expires_at"
		update = "update zero_kv set value = ?, expires_at = {now} + ? where name = ?"
		sweep  = "delete from zero_kv where expires_at <= {now}"
	)
	prepare := func(text string) string {
		text = strings.NewReplacer("{now}", clocks[dialect], "{batch}", strconv.Itoa(sweepBatch)).Replace(text)
		if dialect == "postgres" {
			return numberParameters(text)
		}
		return text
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
	if dialect == "mysql" { // whose upsert has no condition, and counts an unchanged row like a new one
		s.set = prepare("insert " + row + " on duplicate key update value = values(value), expires_at = values(expires_at)")
		s.replaceExpired = prepare(update + " and expires_at <= {now}")
		s.insert = prepare("insert ignore " + row)
		s.sweep = prepare(sweep + " order by expires_at limit {batch}")
	}
	return s
}

func numberParameters(text string) string {
	count := 0
	return regexp.MustCompile(`\?`).ReplaceAllStringFunc(text, func(string) string {
		count++
		return "$" + strconv.Itoa(count)
	})
}

// Package sqltext writes one statement for all of sqldb's dialects.
package sqltext

import (
	"strconv"
	"strings"
)

// The dialects, as sqldb's DB.Dialect returns them.
const (
	SQLite   = "sqlite"
	Postgres = "postgres"
	MySQL    = "mysql"
)

var clocks = map[string]string{
	SQLite:   "cast(round(unixepoch('subsec') * 1000) as integer)",
	Postgres: "floor(extract(epoch from statement_timestamp()) * 1000)::bigint",
	MySQL:    "(timestampdiff(microsecond, '1970-01-01', utc_timestamp(3)) div 1000)",
}

// NowMillis returns an expression for the database's time, in milliseconds since
// 1970, whatever the session's time zone.
func NowMillis(dialect string) string { return clocks[dialect] }

// Rebind rewrites a statement that has ? for each argument and "double quotes"
// round names. Text in 'single quotes' is left alone. The statement must have no
// comments and no backslash escapes.
func Rebind(dialect, statement string) string {
	var out strings.Builder
	var quote rune // the one that is open
	arguments := 0
	for _, r := range statement {
		switch {
		case r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		}
		switch {
		case r == '?' && quote == 0 && dialect == Postgres:
			arguments++
			out.WriteString("$" + strconv.Itoa(arguments))
		case r == '"' && quote != '\'' && dialect != Postgres:
			out.WriteByte('`') // SQLite would read a mistyped "name" as a string
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Quote quotes a table or a column for [Rebind]. A dot separates a schema from a
// table. It reports false for a name that is empty or cannot be quoted everywhere.
func Quote(name string) (string, bool) {
	if strings.ContainsAny(name, "\"`\\\x00") || strings.Contains("."+name+".", "..") {
		return "", false
	}
	return `"` + strings.ReplaceAll(name, ".", `"."`) + `"`, true
}

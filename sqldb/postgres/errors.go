package postgres

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/zero/zero/internal/sqldriver"
)

func classify(err error) (sqldriver.Kind, string) {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case ok:
		return kindOf(failure), describe(failure) + " (SQLSTATE " + failure.Code + ")"
	case errors.Is(err, pgconn.ErrConnClosed):
		return sqldriver.Down, "the connection was lost"
	case strings.Contains(err.Error(), "imum value for int"): // pgx checks an integer's range itself
		return sqldriver.BadValue, "an integer is out of range for its type"
	}
	return sqldriver.Other, ""
}

func kindOf(e *pgconn.PgError) sqldriver.Kind {
	switch e.Code {
	case "23505":
		return sqldriver.Conflict
	case "23503":
		return sqldriver.ForeignKey
	case "22001", "22003", "22007", "22008", "22021", "22P02", "22P05", "23514":
		return sqldriver.BadValue
	case "25006":
		return sqldriver.ReadOnly
	case "40001", "40P01":
		return sqldriver.Retryable
	case "0A000":
		if e.Routine == "RevalidateCachedQuery" {
			return sqldriver.Stale
		}
	case "08P01":
		switch {
		case e.Routine == "PortalSetResultFormat":
			return sqldriver.Stale
		case e.Routine != "":
			return sqldriver.Other
		// PgBouncer gives this code to all its errors, and names no routine.
		case strings.Contains(e.Message, "authentication failed"), strings.HasPrefix(e.Message, "no such"), strings.HasPrefix(e.Message, "unsupported startup"):
			return sqldriver.Refused
		}
		return sqldriver.Down
	case "08000", "08001", "08003", "08004", "08006", "53100", "53300", "57P01", "57P02", "57P03", "57P05":
		return sqldriver.Down
	}
	return sqldriver.Other
}

// The messages of these classes and codes name only parts of the schema.
var withoutValues = []string{
	"08", "0A", "23", "25", "28", "2B", "3B", "3D", "40", "53", "55", "57",
	"22001", "22012", "42501", "42701", "42703", "42710", "42723", "42804", "42830", "42P01", "42P06", "42P07", "42P10", "42P16", "42P18",
}

var summaries = map[string]string{"22": "a value is not valid for its type or function", "42": "a name or an expression is not valid"}

// describe leaves out the detail, and any message that can quote a value.
func describe(e *pgconn.PgError) string {
	class := e.Code[:min(2, len(e.Code))]
	switch {
	case e.Routine == "exec_stmt_raise":
		return "a function raised an exception"
	case slices.Contains(withoutValues, class), slices.Contains(withoutValues, e.Code), class == "42" && e.Position > 0 && !strings.Contains(e.Message, "'"):
		return e.Message
	}
	return cmp.Or(summaries[class], "the statement failed")
}

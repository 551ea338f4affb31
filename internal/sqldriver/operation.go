package sqldriver

import (
	"regexp"
	"strings"

	"github.com/zero/zero/internal/sqltext"
)

// An operation is a statement's first word, from a fixed list so that labels are bounded.
type operation int

const (
	opSelect operation = iota
	opInsert
	opUpdate
	opDelete
	opWith
	opBegin
	opCommit
	opRollback
	opOther
)

var operationNames = [...]string{"select", "insert", "update", "delete", "with", "begin", "commit", "rollback", "other"}

func (op operation) writes() bool { return op == opInsert || op == opUpdate || op == opDelete }

func operationOf(query string) operation {
	query = skipComments(query)
	for op, name := range operationNames {
		if len(query) >= len(name) && strings.EqualFold(query[:len(name)], name) {
			return operation(op)
		}
	}
	return opOther
}

func skipComments(query string) string {
	for {
		query = strings.TrimLeft(query, " \t\r\n(")
		switch {
		case strings.HasPrefix(query, "--"): // sqlc starts each query so
			_, query, _ = strings.Cut(query, "\n")
		case strings.HasPrefix(query, "/*"):
			_, query, _ = strings.Cut(query, "*/")
		default:
			return query
		}
	}
}

var (
	txControl      = regexp.MustCompile(`(?i)^(begin|start|commit|end|abort|rollback)\b`)
	implicitCommit = regexp.MustCompile(`(?i)^(create|alter|drop|truncate|rename|lock|grant|revoke|optimize|repair|flush|analyze\s+table)\b`)
	staysInTx      = regexp.MustCompile(`(?i)^(rollback\s+((work|transaction)\s+)?to|(create|drop)\s+temporary|begin\s+not\s+atomic)\b`)
)

// endsTx reports whether a statement would end its transaction, so that those after it autocommit.
func endsTx(dialect string, op operation, query string) bool {
	if op == opSelect || op == opWith || op.writes() {
		return false
	}
	query = skipComments(query)
	return (txControl.MatchString(query) || dialect == sqltext.MySQL && implicitCommit.MatchString(query)) && !staysInTx.MatchString(query)
}

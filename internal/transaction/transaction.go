// Package transaction lets packages that do not import sqldb tell that a context
// carries one of its transactions.
package transaction

import "context"

// Key is the context key of the transactions that a context carries. Only sqldb
// knows the value's type.
type Key struct{}

// In reports whether ctx carries a transaction, even one that has ended.
func In(ctx context.Context) bool { return ctx.Value(Key{}) != nil }

// Without returns a context like ctx that carries no transaction.
func Without(ctx context.Context) context.Context {
	if !In(ctx) {
		return ctx
	}
	return context.WithValue(ctx, Key{}, nil)
}

package service

import (
	"net/http"

	"github.com/google/uuid"
)

// newIdempotencyKeys gives each POST and PATCH a key unless it has one. It stands
// above the retry, so every attempt of a call carries the same key.
func newIdempotencyKeys(on bool) policy {
	if !on {
		return nil
	}
	return func(c *call, next step) (response, error) {
		if (c.Method == http.MethodPost || c.Method == http.MethodPatch) && !c.Idempotent() {
			c.set("Idempotency-Key", uuid.NewString())
		}
		return next(c)
	}
}

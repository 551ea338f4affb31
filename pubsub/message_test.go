package pubsub

import (
	"strings"
	"testing"
	"time"
)

func TestBindRefusesABadBodyAndQuotesNoValue(t *testing.T) {
	for _, body := range []string{`{"At":"4111111111111111"}`, `{"Card":4111111111111111}`, `null`} {
		var order struct {
			At   time.Time
			Card int32
		}
		err := (&Message{Body: []byte(body)}).Bind(&order)
		if !isPermanent(err) || strings.Contains(err.Error(), "4111") {
			t.Errorf("%s gave %v", body, err)
		}
	}
}

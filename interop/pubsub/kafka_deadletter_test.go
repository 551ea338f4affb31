//go:build linux

package pubsub

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/pubsub"
)

func TestKafkaStoresADeadLetterThatIsTooLargeInParts(t *testing.T) {
	t.Parallel()
	_, target := startKafka(t)
	limited := target
	limited.Settings = maps.Clone(target.Settings)
	limited.Settings["KAFKA_BATCH_BYTES"] = "4096"
	failing := limited.NewApp(t)
	failing.Subscribe("orders", func(*zero.Job, *pubsub.Message) error { return pubsub.Permanent(errors.New("no")) })
	failing.Start()

	app := target.NewApp(t)
	app.Start()
	body := strings.Join(pubsubtest.Numbers(5000), ",")
	app.Publish("orders", body)
	if letter := app.DeadLetters("orders", 1)[0]; string(letter.Body) != body || letter.Reason != "no" || letter.Header("Zero-Dead-Part") != "" {
		t.Fatalf("the letter has %d of %d bytes, the reason %q and the headers %v", len(letter.Body), len(body), letter.Reason, letter.Headers)
	}
	failing.Stop()

	if resent, err := app.Bus.Resend(t.Context(), "orders", "app"); resent != 1 || err != nil {
		t.Fatalf("resent %d: %v", resent, err)
	}
	app.DeadLetters("orders", 0)
	app.Subscribe("orders", nil).Expect(body)
}

package pubsub_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/pubsub"
)

func TestSlowHandlersThatBeganBeforeAnOutageCostOthersNoRetry(t *testing.T) {
	inBubble(t, func(_ *testing.T, _ *memory, app *pubsubtest.App) {
		end := time.Now().Add(time.Minute)
		app.Subscribe(topic, func(_ *zero.Job, msg *pubsub.Message) error {
			if n, err := strconv.Atoi(string(msg.Body)); err == nil { // it is done with the dependency
				time.Sleep(time.Duration(n+1) * 3 * time.Second)
			} else if time.Now().Before(end) {
				return errOutage
			}
			return nil
		})
		app.Publish(topic, pubsubtest.Numbers(8)...)
		time.Sleep(time.Second)
		app.Publish(topic, "good", "good")
		time.Sleep(2 * time.Minute)
		app.DeadLetters(topic, 0)
	})
}

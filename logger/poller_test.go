package logger

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap/zapcore"
)

// responses answers each request with the next body, and then hangs.
type responses chan string

func (r responses) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case body := <-r:
		if body == "" {
			return nil, errors.New("refused")
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func TestThePollerFollowsTheRemoteLevelAndKeepsItThroughFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, out, _ := logTo(t, func() error { return nil })
		poller, err := NewLevelPoller(log, func(key string) string {
			return map[string]string{"REMOTE_LOG_URL": "http://a:hush@levels.invalid/?id=hush"}[key]
		})
		if err != nil {
			t.Fatal(err)
		}
		bodies := make(responses)
		poller.client.Transport = bodies
		start := time.Now()
		startUp, cancel := context.WithCancel(t.Context())
		err = poller.Start(startUp)
		cancel()
		for i, step := range []struct {
			body string
			want zapcore.Level
		}{
			{`{"id":"7","level":"debug"}`, zapcore.DebugLevel},
			{"", zapcore.DebugLevel}, {`{"level":"loud"}`, zapcore.DebugLevel}, {`{}`, zapcore.DebugLevel}, {`<html>`, zapcore.DebugLevel},
			{`{"data":{"level":"WARN"}}`, zapcore.WarnLevel},
			{`{"level":"none"}`, zapcore.InvalidLevel},
		} {
			bodies <- step.body
			synctest.Wait()
			if log.Level() != step.want || time.Since(start) != time.Duration(i)*30*time.Second {
				t.Errorf("after %s at %v, the level is %v", step.body, time.Since(start), log.Level())
			}
		}
		time.Sleep(31 * time.Second) // a request now hangs
		if err := errors.Join(err, poller.Stop(t.Context())); err != nil {
			t.Error(err)
		}
		if text := out.String(); strings.Count(text, "cannot be read") != 1 || !strings.Contains(text, "is now debug") || strings.Contains(text, "hush") {
			t.Errorf("the log is:\n%s", text)
		}
	})
}

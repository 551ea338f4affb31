package wire

import (
	"net/http"
	"testing"
	"time"
)

func TestKeepAliveTimeoutEndsBeforeTheServers(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"timeout=5":             4 * time.Second,
		`max=9, Timeout = "60"`: 59 * time.Second,
		"timeout=1":             500 * time.Millisecond,
		"timeout=0":             time.Nanosecond,
		"timeout=4000000000":    maxIdleTime,
		"timeout=-1":            0,
		"timeout":               0,
		"max=5":                 0,
	} {
		if got, ok := keepAliveTimeout(http.Header{"Keep-Alive": {value}}); got != want || ok != (want > 0) {
			t.Errorf("%q gives %v, %v; want %v", value, got, ok, want)
		}
	}
}

package wire

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/zero/zero/internal/header"
)

// keepAliveTimeout returns how long a connection may stay idle, if the response
// has Keep-Alive: timeout=N. It ends a little before the server's limit, so that
// no request crosses the server's close. It is always positive.
func keepAliveTimeout(h http.Header) (timeout time.Duration, ok bool) {
	for item := range header.Items(h, "Keep-Alive") {
		name, value, _ := strings.Cut(item, "=")
		if !strings.EqualFold(strings.TrimSpace(name), "timeout") {
			continue
		}
		if seconds, err := strconv.ParseUint(strings.Trim(value, ` "`), 10, 32); err == nil {
			limit := time.Duration(seconds) * time.Second
			return min(max(limit-time.Second, limit/2, time.Nanosecond), maxIdleTime), true
		}
	}
	return 0, false
}

package logger

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/setting"
)

// A clock formats times in the log's zone, and each second only once.
type clock struct {
	zone   *time.Location
	latest atomic.Pointer[second]
}

type second struct {
	unix                    int64
	date, timeOfDay, offset string
}

func readClock(r *setting.Reader) *clock {
	const key = "ZERO_LOG_TIMEZONE"
	name := r.String(key, "local")
	switch strings.ToLower(name) {
	case "local":
		return &clock{zone: time.Local}
	case "utc":
		return &clock{zone: time.UTC}
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		r.Fail(key, "must be local, utc or a zone in this system's time zone database, such as America/New_York")
	}
	return &clock{zone: zone}
}

func (c *clock) second(t time.Time) *second {
	s := c.latest.Load()
	if s == nil || s.unix != t.Unix() {
		t = t.In(c.zone)
		s = &second{t.Unix(), t.Format(time.DateOnly), t.Format(time.TimeOnly), t.Format("Z07:00")}
		c.latest.Store(s)
	}
	return s
}

// appendTimestamp appends t as RFC 3339 with milliseconds.
func (c *clock) appendTimestamp(line []byte, t time.Time) []byte {
	s, millis := c.second(t), t.Nanosecond()/1e6
	line = append(append(append(line, s.date...), 'T'), s.timeOfDay...)
	line = append(line, '.', byte('0'+millis/100), byte('0'+millis/10%10), byte('0'+millis%10))
	return append(line, s.offset...)
}

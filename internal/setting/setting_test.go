package setting_test

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/zero/zero/internal/setting"
)

func readerOf(values map[string]string) *setting.Reader {
	return setting.NewReader(func(key string) string { return values[key] })
}

// check reads each good text as its value, and each bad one as fallback with fault.
func check[T any](t *testing.T, read func(*setting.Reader) T, fallback T, good map[string]T, fault string, bad ...string) {
	t.Helper()
	good[""], good[" \t"] = fallback, fallback
	for text, want := range good {
		r := readerOf(map[string]string{"K": text})
		if got := read(r); !reflect.DeepEqual(got, want) || r.Err() != nil {
			t.Errorf("%q read as %v, %v; want %v", text, got, r.Err(), want)
		}
	}
	for _, text := range bad {
		r := readerOf(map[string]string{"K": text})
		if got := read(r); !reflect.DeepEqual(got, fallback) || r.Err() == nil || r.Err().Error() != "K must be "+fault {
			t.Errorf("%q read as %v, %v; want %v and %q", text, got, r.Err(), fallback, fault)
		}
	}
}

func TestText(t *testing.T) {
	check(t, func(r *setting.Reader) string { return r.String("K", "x") }, "x", map[string]string{" a b ": "a b"}, "")
	check(t, func(r *setting.Reader) []string { return r.List("K") }, nil, map[string][]string{"a, b c,,": {"a", "b c"}, ",": nil}, "")
	check(t, func(r *setting.Reader) string { return r.Choice("K", "none", "apiKey", "none") }, "none",
		map[string]string{"APIKEY": "apiKey"}, "one of apiKey, none", "api")
}

func TestBool(t *testing.T) {
	check(t, func(r *setting.Reader) bool { return r.Bool("K", false) }, false,
		map[string]bool{"True": true, "YES": true, "on": true, "1": true}, "true or false", "2", "y")
	check(t, func(r *setting.Reader) bool { return r.Bool("K", true) }, true,
		map[string]bool{"False": false, "NO": false, "off": false, "0": false}, "true or false", "nope")
}

func TestNumbersKeepToTheirRange(t *testing.T) {
	check(t, func(r *setting.Reader) int { return r.Int("K", 5, 1, 10) }, 5,
		map[string]int{"1": 1, "010": 10}, "a whole number from 1 to 10", "0", "11", "2.0", "0x2")
	check(t, func(r *setting.Reader) int { return r.Int("K", 5, 0, setting.Unbounded) }, 5,
		map[string]int{"0": 0}, "a whole number, 0 or more", "-1", "99999999999999999999")
	check(t, func(r *setting.Reader) int { return r.Int("K", 5, math.MinInt, setting.Unbounded) }, 5,
		map[string]int{"-9": -9}, "a whole number", "nine")
}

func TestDurationsCannotOverflow(t *testing.T) {
	check(t, func(r *setting.Reader) time.Duration { return r.Millis("K", time.Second, time.Millisecond) }, time.Second,
		map[string]time.Duration{"250": 250 * time.Millisecond}, "a whole number of milliseconds from 1 to 31622400000", "0", "5s", "9223372036854775807")
	check(t, func(r *setting.Reader) time.Duration { return r.Seconds("K", time.Minute, 0) }, time.Minute,
		map[string]time.Duration{"0": 0, "2": 2 * time.Second}, "a whole number of seconds from 0 to 31622400", "-1", "31622401")
}

func TestFaultsAreReportedTogetherUnderTheirLabels(t *testing.T) {
	r := readerOf(map[string]string{"A": "maybe"})
	r.Label = func(key string) string { return "APP_" + key }
	r.Bool("A", false)
	r.Fail("B", "must be set")
	if err := r.Err(); err == nil || err.Error() != "APP_A must be true or false\nAPP_B must be set" {
		t.Errorf("got %v", err)
	}
}

func TestEntriesShowValuesInEffectButNoSecret(t *testing.T) {
	r := readerOf(map[string]string{"PASS": " s3cr3t ", "N": "bad"})
	if got := r.Secret("PASS"); got != " s3cr3t " {
		t.Errorf("the secret was changed to %q", got)
	}
	r.Int("N", 3, 0, 9)
	if want := []setting.Entry{{Key: "PASS", Secret: true}, {Key: "N", Value: "3"}}; !slices.Equal(r.Entries(), want) {
		t.Errorf("got %v, want %v", r.Entries(), want)
	}
}

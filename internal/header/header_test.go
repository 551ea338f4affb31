package header_test

import (
	"math/big"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/internal/header"
)

func TestItemsComeFromEveryLine(t *testing.T) {
	got := slices.Collect(header.Items(http.Header{"Vary": {"a, b", "", " ,c\t"}}, "Vary"))
	if !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzRetryAfterIsSecondsOrADate(f *testing.F) {
	for _, seed := range []string{"", "0", "7", "-1", "+1", "1.5", "9223372037", "99999999999999999999999", "99999999999999999999999 years", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		wait, ok := header.RetryAfter(http.Header{"Retry-After": {value}})
		seconds, isNumber := new(big.Int).SetString(value, 10)
		isNumber = isNumber && !strings.ContainsAny(value, "+-")
		_, notDate := http.ParseTime(value)
		switch {
		case ok != (isNumber || notDate == nil), wait < 0, !ok && wait != 0,
			isNumber && seconds.BitLen() <= 31 && wait != time.Duration(seconds.Int64())*time.Second,
			isNumber && seconds.BitLen() > 31 && wait < 365*24*time.Hour:
			t.Fatalf("%q gives %v, %v", value, wait, ok)
		}
	})
}

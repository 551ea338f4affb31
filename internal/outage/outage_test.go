package outage

import (
	"errors"
	"fmt"
	"testing"
)

type marked bool

func (marked) Error() string       { return "marked" }
func (m marked) Unavailable() bool { return bool(m) }

func TestAnotherErrorDoesNotHideAnOutage(t *testing.T) {
	if !Is(fmt.Errorf("saving: %w", errors.Join(marked(false), marked(true)))) {
		t.Error("a joined outage was missed")
	}
	if Is(nil) || Is(errors.Join(marked(false), errors.New("other"))) {
		t.Error("an outage was made up")
	}
}

package zero

import (
	"math"
	"runtime/debug"
	"testing"
)

func TestTheHeapReserveYieldsToAnOperatorsTuning(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	if t.Setenv("GOGC", ""); len(reserveHeap()) == 0 {
		t.Error("no reserve by default")
	}
	if t.Setenv("GOGC", "100"); reserveHeap() != nil {
		t.Error("a reserve despite GOGC")
	}
	t.Setenv("GOGC", "")
	if debug.SetMemoryLimit(1 << 40); reserveHeap() != nil {
		t.Error("a reserve despite a memory limit")
	}
}

package zero

import (
	"math"
	"os"
	"runtime/debug"
)

const heapReserveSize = 8 << 20

// reserveHeap returns a block for a running App to hold. Go collects whenever a
// small heap reaches 4 MiB, which a busy service does a hundred times a second,
// shrinking and regrowing every connection's stack as it goes. The block counts
// as live, so collections come about five times less often; it is never
// touched, so it is not itself resident. An operator who has tuned the
// collector gets no block.
func reserveHeap() []byte {
	if os.Getenv("GOGC") != "" || debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return nil
	}
	return make([]byte, heapReserveSize)
}

package json_test

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"testing"

	"github.com/zero/zero/internal/json"
)

// newLinkedType returns a type that no codec has seen: levels of structs, each
// with links to the next, as the resources of a large API have.
func newLinkedType(name string, levels, links int) reflect.Type {
	t := reflect.TypeFor[string]()
	for range levels {
		var fields []reflect.StructField
		for i := range links {
			fields = append(fields, reflect.StructField{Name: fmt.Sprint(name, i), Type: reflect.PointerTo(t)})
		}
		t = reflect.StructOf(fields)
	}
	return t
}

// allocatedByFirstUse returns the bytes that 32 concurrent calls of use allocate.
func allocatedByFirstUse(t *testing.T, typ reflect.Type, use func(pointer any) error) uint64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(32)) // so that the calls overlap on any machine
	var before, after runtime.MemStats
	var calls sync.WaitGroup
	start := make(chan struct{})
	for range 32 {
		pointer := reflect.New(typ).Interface()
		calls.Go(func() {
			<-start
			if err := use(pointer); err != nil {
				t.Error(err)
			}
		})
	}
	runtime.ReadMemStats(&before)
	close(start)
	calls.Wait()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestTheFirstConcurrentUseOfALargeTypeIsCheap(t *testing.T) {
	for name, use := range map[string]func(pointer any) error{
		"Encode": func(v any) error { _, err := json.Append(nil, v); return err },
		"Held":   func(v any) error { _, err := json.Append(nil, map[string]any{"a": struct{ A any }{v}}); return err },
		"Decode": func(v any) error { return json.Unmarshal([]byte("{}"), v) },
		"Filled": func(v any) error { return json.Unmarshal([]byte(`{"A":{}}`), &struct{ A any }{v}) },
	} {
		for _, shape := range [][2]int{{4, 12}, {3, 8}, {1, 1500}} { // the library may encode only the second
			if got := allocatedByFirstUse(t, newLinkedType(name, shape[0], shape[1]), use); got > 8<<20 {
				t.Errorf("%s of %d levels of %d links allocated %d MiB", name, shape[0], shape[1], got>>20)
			}
		}
	}
}

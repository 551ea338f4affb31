//go:build linux

package shop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// An outcome is what each party holds at the end of the soak, by order ID.
type outcome struct {
	accepted         map[string]int    // requests, each with its own key, that were answered with the ID
	statuses         map[string]string // the shop's rows
	charges, parcels map[string]int
}

// faults lists where the parties disagree. Each request is repeated until it
// is accepted, so a row that no customer knows of is a second order.
func (o outcome) faults() (faults []string) {
	for id, status := range o.statuses {
		if status != "shipped" || o.accepted[id] != 1 || o.charges[id] != 1 || o.parcels[id] != 1 {
			faults = append(faults, fmt.Sprintf("order %s is %s, with %d requests, %d charges and %d parcels", id, status, o.accepted[id], o.charges[id], o.parcels[id]))
		}
	}
	for what, ids := range map[string]map[string]int{"an accepted request": o.accepted, "a charge": o.charges, "a parcel": o.parcels} {
		for id := range ids {
			if o.statuses[id] == "" {
				faults = append(faults, fmt.Sprintf("%s lacks its order %s", what, id))
			}
		}
	}
	return faults
}

// growth compares the medians of the second and last quarters. The first is the warm-up.
func growth(samples []float64) (before, after float64) {
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	quarter := len(samples) / 4
	return median(samples[quarter : 2*quarter]), median(samples[len(samples)-quarter:])
}

func TestTheAuditFindsEachFault(t *testing.T) {
	sound := func() outcome {
		return outcome{map[string]int{"a": 1}, map[string]string{"a": "shipped"}, map[string]int{"a": 1}, map[string]int{"a": 1}}
	}
	assert.Empty(t, sound().faults())
	for name, spoil := range map[string]func(outcome){
		"a lost order":           func(o outcome) { o.accepted["b"] = 1 },
		"a second order":         func(o outcome) { delete(o.accepted, "a") },
		"an order that is stuck": func(o outcome) { o.statuses["a"] = "paid" },
		"no charge":              func(o outcome) { delete(o.charges, "a") },
		"two charges":            func(o outcome) { o.charges["a"]++ },
		"no parcel":              func(o outcome) { delete(o.parcels, "a") },
		"two parcels":            func(o outcome) { o.parcels["a"]++ },
		"a charge with no order": func(o outcome) { o.charges["b"] = 1 },
	} {
		spoiled := sound()
		spoil(spoiled)
		assert.Len(t, spoiled.faults(), 1, name)
	}

	before, after := growth([]float64{1, 2, 3, 4, 5, 6, 7, 8})
	assert.Equal(t, []float64{4, 8}, []float64{before, after})
}

package pubsub_test

import (
	"testing"
	"testing/synctest"

	"github.com/zero/zero/internal/pubsubtest"
)

func (m *memory) target() pubsubtest.Target {
	return pubsubtest.Target{Backends: pubsubtest.Only(m.backend("memory"))}
}

func TestTheContractInMemory(t *testing.T) {
	for name, rule := range pubsubtest.Contract {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { rule(t, newMemory().target(), "orders") })
		})
	}
}

package service

import (
	"sync"
	"time"
)

const (
	budgetSeconds = 10
	// budgetFloor lets a quiet client, whose share would round to nothing, try again.
	budgetFloor = 10
)

// A budget keeps extra attempts to a share of the calls of the last ten
// seconds, so that an outage does not multiply the load.
type budget struct {
	percent int

	mu      sync.Mutex
	epoch   time.Time
	seconds [budgetSeconds]budgetSecond
}

type budgetSecond struct {
	number        int64
	calls, extras int
}

// addCall counts one call.
func (b *budget) addCall() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.current().calls++
}

// tryAddExtra counts one extra attempt, if there is room for it.
func (b *budget) tryAddExtra() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.current()
	var calls, extras int
	for _, second := range b.seconds {
		if now.number-second.number < budgetSeconds {
			calls, extras = calls+second.calls, extras+second.extras
		}
	}
	if extras >= max(budgetFloor, calls*b.percent/100) {
		return false
	}
	now.extras++
	return true
}

func (b *budget) current() *budgetSecond {
	if b.epoch.IsZero() {
		b.epoch = time.Now()
	}
	number := int64(time.Since(b.epoch) / time.Second)
	second := &b.seconds[number%budgetSeconds]
	if second.number != number {
		*second = budgetSecond{number: number}
	}
	return second
}

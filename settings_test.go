package zero

import (
	"testing"
	"time"

	"github.com/zero/zero/internal/setting"
)

func TestAnIdleConnectionOutlastsThoseOfLoadBalancersAndGoClients(t *testing.T) {
	if got := readSettings(setting.NewReader(func(string) string { return "" }), true).keepAlive; got != 120*time.Second {
		t.Errorf("the idle timeout is %s", got)
	}
}

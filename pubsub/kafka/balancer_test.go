package kafka

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type assignment = map[string][]int32

// rebalance runs one round of the protocol for members that own what is given.
func rebalance(t *testing.T, owned []assignment) []assignment {
	balancer := newBalancer()
	var members []kmsg.JoinGroupResponseMember
	for i, own := range owned {
		metadata := balancer.JoinGroupMetadata([]string{"orders", "resend"}, own, 1)
		members = append(members, kmsg.JoinGroupResponseMember{MemberID: fmt.Sprint(i), ProtocolMetadata: metadata})
	}
	group, _, err := balancer.MemberBalancer(members)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := group.(*kgo.ConsumerBalancer).BalanceOrError(map[string]int32{"orders": 4, "resend": 4})
	if err != nil {
		t.Fatal(err)
	}
	next := make([]assignment, len(owned))
	for i := range next {
		next[i] = plan.(*kgo.BalancePlan).AsMemberIDMap()[fmt.Sprint(i)]
	}
	return next
}

func TestEachTopicIsSharedOutAndPartitionsMoveOnlyOnceGivenUp(t *testing.T) {
	all := []int32{0, 1, 2, 3}
	for _, test := range []struct {
		owned         []assignment
		first, second string
	}{
		{[]assignment{{"orders": all}, {"resend": all}}, "[[0 1] []]", "[[0 1] [2 3]]"},
		{[]assignment{{"orders": all, "resend": all}, nil, nil}, "[[0 1] [] []]", "[[0 1] [2] [3]]"},
		{[]assignment{{"orders": {3}}, {"orders": {1}}}, "[[0 3] [1 2]]", "[[0 3] [1 2]]"},
		{[]assignment{{"orders": {2}}, {"orders": {0, 1}}, {"orders": {3}}}, "[[2] [0 1] [3]]", "[[2] [0 1] [3]]"},
	} {
		owned := test.owned
		for _, want := range []string{test.first, test.second} {
			owned = rebalance(t, owned)
			var orders [][]int32
			for _, own := range owned {
				slices.Sort(own["orders"])
				orders = append(orders, own["orders"])
			}
			if got := fmt.Sprint(orders); got != want {
				t.Errorf("from %v, the members got %s, want %s", test.owned, got, want)
			}
		}
	}
}

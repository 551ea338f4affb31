package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A topicBalancer is the cooperative sticky protocol, with each topic shared out
// on its own. The stock balancer evens out only the total, so one replica could
// get all of a topic while another got only the idle resend topic.
type topicBalancer struct{ kgo.GroupBalancer }

func newBalancer() kgo.GroupBalancer { return topicBalancer{kgo.CooperativeStickyBalancer()} }

func (t topicBalancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(t, members)
	if err != nil {
		return nil, nil, err
	}
	return group, group.MemberTopics(), nil
}

func (topicBalancer) Balance(group *kgo.ConsumerBalancer, partitionCounts map[string]int32) kgo.IntoSyncAssignment {
	plan := group.NewPlan()
	for topic, count := range partitionCounts {
		var members []*kmsg.JoinGroupResponseMember
		var owned [][]int32
		group.EachMember(func(member *kmsg.JoinGroupResponseMember, meta *kmsg.ConsumerMemberMetadata) {
			if slices.Contains(meta.Topics, topic) {
				members, owned = append(members, member), append(owned, ownedPartitions(meta, topic))
			}
		})
		for i, share := range assignPartitions(count, owned) {
			plan.AddPartitions(members[i], topic, share)
		}
	}
	plan.AdjustCooperative(group) // a partition moves only once its owner has given it up
	return plan
}

func ownedPartitions(meta *kmsg.ConsumerMemberMetadata, topic string) []int32 {
	for _, owned := range meta.OwnedPartitions {
		if owned.Topic == topic {
			return owned.Partitions
		}
	}
	return nil
}

// assignPartitions gives each member an even share of count partitions, and leaves as
// many as it can with the member that owns them.
func assignPartitions(count int32, owned [][]int32) [][]int32 {
	if len(owned) == 0 {
		return nil
	}
	shares, assigned := make([][]int32, len(owned)), make([]bool, count)
	least, larger := int(count)/len(owned), int(count)%len(owned) // that many shares have one more
	for i, partitions := range owned {
		for _, p := range partitions {
			full := len(shares[i]) > least || len(shares[i]) == least && larger == 0
			if full || p < 0 || p >= count || assigned[p] {
				continue
			}
			if len(shares[i]) == least {
				larger--
			}
			shares[i], assigned[p] = append(shares[i], p), true
		}
	}
	for p := range count {
		if assigned[p] {
			continue
		}
		smallest := 0
		for i := range shares {
			if len(shares[i]) < len(shares[smallest]) {
				smallest = i
			}
		}
		shares[smallest] = append(shares[smallest], p)
	}
	return shares
}

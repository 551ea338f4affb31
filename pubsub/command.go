package pubsub

import (
	"errors"
	"fmt"
	"time"

	"github.com/zero/zero"
)

const usage = `the arguments of the command pubsub are one of:
  dead-letters <topic>
  resend <topic> <group> [id ...]
  remove-group <topic> <group>`

func (b *Bus) runCommand(job *zero.Job, args []string) error {
	switch {
	case len(args) == 2 && args[0] == "dead-letters":
		return b.printDeadLetters(job, args[1])
	case len(args) >= 3 && args[0] == "resend":
		resent, err := b.Resend(job, args[1], args[2], args[3:]...)
		fmt.Println("resent:", resent)
		return err
	case len(args) == 3 && args[0] == "remove-group":
		return b.RemoveGroup(job, args[1], args[2])
	}
	return errors.New(usage)
}

func (b *Bus) printDeadLetters(job *zero.Job, topic string) error {
	fmt.Println("ID\tGROUP\tTIME\tREASON")
	for letter, err := range b.DeadLetters(job, topic) {
		if err != nil {
			return err
		}
		fmt.Printf("%s\t%s\t%s\t%s\n", toPlainText(letter.ID, maxShownIDLength), toPlainText(letter.Group, maxGroupLength),
			letter.Time.Format(time.RFC3339), toPlainText(letter.Reason, maxReasonLength))
	}
	return nil
}

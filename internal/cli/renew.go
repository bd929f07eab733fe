package cli

import "github.com/spf13/cobra"

func renewCommand() *cobra.Command { return &cobra.Command{Use: "renew"} }

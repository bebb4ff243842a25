module completions {

  # Send what needs you to your phone, and carry out your replies
  export extern sm-phone [
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

  # Carry out the replies on the topic, and send what is new
  export extern "sm-phone sync" [
    --background              # Return at once, and sync in the background
    --for-tick                # This is the process that --background leaves behind
    --help(-h)                # Print help (see more with '--help')
  ]

}

export use completions *

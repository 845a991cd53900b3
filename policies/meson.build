policy_sources = files(
  'call.c',
  'device_ptr.c',
  'mailbox.c',
  'policy.c',
  'reduce.c',
  'scalar.c',
  'vector.c',
  'write.c',
)

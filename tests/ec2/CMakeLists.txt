# For test_signer.py.
add_executable(ec2_sign sign.c)
target_link_libraries(ec2_sign PRIVATE drover_provider_ec2)

add_library(hotkv_test_model STATIC
  command.cc customer_traffic.cc difference.cc model.cc model_limiter.cc model_periods.cc model_request.cc model_usage.cc
  model_subscriptions.cc node.cc subscription_traffic.cc traffic.cc)
target_link_libraries(hotkv_test_model PUBLIC hotkv_storage)
target_compile_options(hotkv_test_model PRIVATE -O1)

hotkv_test(model_test SOURCES books_test.cc model_test.cc replica_test.cc wrong_clock_test.cc
  LIBRARIES hotkv_test_model)

install(DIRECTORY include/ DESTINATION include)

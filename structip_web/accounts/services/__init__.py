"""Operations on clinics and users, shared by the API, the pages and the commands."""
